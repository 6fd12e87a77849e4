"""A damaged file is named or made again. It never gives a wrong answer, or kills a process."""

import os

import pyarrow as pa
import pytest

from enrichment.models import Lookup
from enrichment.services import storage
from lookupsite.engine.tables import files
from lookupsite.engine.tables.table import open_table, write_table
from lookupsite.files import store
from lookupsite.tenants.scope import acting
from rules.services.plans import plan_of_text
from tests.enrichment.test_history import compact, edit, some_rows
from tests.support.engine import table_of
from tests.support.site import refused, rule, table


def truncate(path):
    os.truncate(path, path.stat().st_size // 10)


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"7" * 2000)


def paths(cast, ending):
    with acting(cast.tenant):
        keys = store.backend().keys(storage.lookup_folder(Lookup.objects.get()))
        return [store.local_path(key) for key in sorted(keys) if key.endswith(ending)]


@pytest.mark.parametrize("harm", [truncate, overwrite])
def test_a_table_damaged_while_in_use_is_named_and_can_be_replaced(site, cast, pages, harm):
    lookup = site.lookup(table(some_rows()), name="Towers")
    pipeline = site.pipeline(rule(lookup))
    assert site.enrich(pipeline, {"in": "k1999"})["out"] == "v1999"
    harm(*paths(cast, ".table"))
    for use in (
        lambda: site.enrich(pipeline, {"in": "k1999"}),
        lambda: site.run(pipeline, "in\nk1999\n"),
        lambda: site.rows(lookup),
        lambda: edit(site, lookup, "k1", "x"),
    ):
        refused(use, "version 1 of “Towers” is damaged")
    page = pages(cast.editor).get(pages.url("enrichment:detail", lookup["id"])).text
    assert "is damaged" in page
    assert "Create version" in page
    site.upload("lookups/preview/", "k,v,w\na,new,\n", lookup=lookup["id"])
    number = site.version(lookup, "k,v,w\na,new,\n", hold=True)["number"]
    held = pages(cast.editor).get(pages.url("enrichment:version", lookup["id"], number))
    assert "Activate" in held.text
    site.post(f"lookups/{lookup['id']}/versions/{number}/activate/")
    compact()
    assert site.enrich(pipeline, {"in": "a"})["out"] == "new"


@pytest.mark.parametrize("harm", [truncate, overwrite])
def test_a_damaged_index_is_built_again(site, cast, harm):
    pipeline = site.pipeline(rule(site.lookup(table(some_rows()))))
    events = [{"in": f"k{n}"} for n in range(2000)]
    before = site.enrich(pipeline, events)
    index = max(paths(cast, ".index"), key=lambda path: path.stat().st_size)
    sound = index.read_bytes()
    harm(index)
    assert site.enrich(pipeline, events) == before
    assert index.read_bytes() == sound


def test_a_damaged_copy_of_a_table_on_s3_is_fetched_again(site, cast, s3, settings):
    s3.keep_site_files(settings, "site")
    lookup = site.lookup(table(some_rows()))
    before = site.rows(lookup, page=20)
    truncate(*paths(cast, ".table"))
    assert site.rows(lookup, page=20) == before


def test_history_does_not_depend_on_the_active_table(site, cast):
    lookup = site.lookup(table(some_rows()))
    pipeline = site.pipeline(rule(lookup))
    for value in "ab":
        edit(site, lookup, "k0", value)
    compact()
    plan_of_text.cache_clear()
    paths(cast, ".table")[0].unlink()
    refused(lambda: site.rows(lookup, 3), "damaged")
    site.post(f"lookups/{lookup['id']}/versions/2/activate/")
    assert site.enrich(pipeline, {"in": "k0"})["out"] == "a"


def test_a_damaged_delta_is_named_and_later_versions_do_not_build_on_it(site, cast):
    lookup = site.lookup(table(some_rows()))
    edit(site, lookup, "k0", "a")
    compact()
    overwrite(*paths(cast, ".delta"))
    edit(site, lookup, "k0", "b")
    compact()
    refused(lambda: site.rows(lookup, 1), "version 1", "damaged")
    assert site.rows(lookup, 2)[0]["v"] == "a"


def test_a_table_of_format_1_opens_and_its_structure_is_checked(tmp_path):
    described = {b"lookupsite": b'{"format": 1, "columns": [{"name": "k"}]}'}
    batch = pa.record_batch({"k": pa.array(["a"] * 2000, pa.large_string())}, metadata=described)
    with pa.ipc.new_file(str(path := tmp_path / "t"), batch.schema) as writer:
        writer.write_batch(batch)
    assert open_table(path).rows([1999]) == [{"k": "a"}]
    overwrite(path)
    with pytest.raises(files.DamagedFile):
        open_table(path)


def test_a_file_too_large_to_check_whole_is_still_seen_to_be_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHECKED_BYTES", 4096)
    monkeypatch.setattr(files, "_BLOCK_BYTES", 256)
    write_table(path := tmp_path / "t", table_of(some_rows()))
    assert open_table(path).size == 2000
    truncate(path)
    with pytest.raises(files.DamagedFile):
        open_table(path)
