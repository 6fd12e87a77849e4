import gzip

import pytest
from django.core.management import CommandError, call_command

from lookupsite.files.models import BucketGrant
from tests.support.engine import zipped
from tests.support.exports import LAYOUTS, delivery
from tests.support.site import refused, rule


def outs(site, lookup, *keys):
    events = site.enrich(site.pipeline(rule(lookup)), [{"in": key} for key in keys])
    return [event.get("out") for event in events]


def test_a_version_takes_several_files_joined_by_name(site):
    parts = {"1.csv": "k,note\na,x\n", "2.csv": "", "3.csv.gz": gzip.compress(b"V,K\nB,b\n")}
    lookup = site.lookup({"0.csv": "k,v\nz,Z\n"} | parts)
    assert outs(site, lookup, "z", "a", "b") == ["Z", None, "B"]
    clash = {"1.csv": "k,v,note\na,1,\n", "2.csv": "k,v\nb,2\na,3\n"}
    refused(lambda: site.version(lookup, clash), "2 of “1.csv”, 3 of “2.csv”")
    bad = clash | {"2.csv": "k,v\nb,2\nc,3,4\nd,5\n"}
    refused(lambda: site.version(lookup, bad), "In “2.csv”: Line 3")


def test_an_archives_tables_are_joined_only_if_they_have_the_same_columns(site):
    lookup = site.lookup(zipped({"a.csv": "k,v\na,A\n", "b.csv": "v,k\nB,b\n"}))
    assert outs(site, lookup, "a", "b") == ["A", "B"]
    mixed = zipped({"a.csv": "k,v\na,A\n", "places.csv": "id,city\n1,Oslo\n"})
    refused(lambda: site.lookup(mixed), "Set member")


def test_a_version_takes_a_manifest(site, s3, scope):
    BucketGrant.objects.create(bucket=s3.bucket)
    *_, manifest = [s3.put(*each) for each in delivery("data_exports", 1, ["ab", "c"]).items()]
    lookup = site.post("lookups/", {"name": "Codes", "key": ["in"], "object": manifest})
    site.wait(f"lookups/{lookup['id']}/versions/1/")
    assert site.get(f"lookups/{lookup['id']}/versions/1/rows/")["count"] == 3


def test_an_update_in_parts_does_not_empty_the_cells_that_a_part_lacks(site):
    lookup = site.lookup("k,v,w\na,A,1\nb,B,2\n")
    parts = {"1.csv": "k,v\na,new\n", "2.csv": "k,w\nb,3\n"}
    refused(lambda: site.version(lookup, parts, mode="update"), "same columns")
    site.version(lookup, parts | {"2.csv": "v,k\nnewer,b\n"}, mode="update")
    assert [(row["v"], row["w"]) for row in site.current(lookup)] == [("new", "1"), ("newer", "2")]


def test_one_parts_decimal_comma_is_not_applied_to_a_part_of_another_kind(site):
    parts = {"1.csv": "k;v\na;1,5\nc;2,5\n", "2.csv": "k,v\nb,2.125\n"}
    refused(lambda: site.lookup(parts), "decimal commas")
    assert outs(site, site.lookup(parts, decimal=","), "b") == [2125]


def test_the_originals_come_back_as_a_zip_that_can_be_given_again(site):
    lookup = site.lookup({"1.csv": "k,v\na,A\n", "2.csv": "k,v\nb,B\n"})
    original = site.send("GET", f"lookups/{lookup['id']}/versions/1/original/")
    assert site.current(site.lookup(original)) == site.current(lookup)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_command_takes_files_a_folder_or_a_manifest(site, cast, tmp_path, layout):
    def keys_in(*paths):
        call_command("import_lookup", "Codes", *paths, "--key", "in", "--tenant", cast.tenant.slug)
        return "".join(row["in"] for row in site.current(site.get("lookups/")["results"][0]))

    for number, parts in ((1, ["x", "y", "z"]), (2, ["ab", "c"])):
        for name, content in (files := delivery(layout, number, parts)).items():
            (path := tmp_path / "export" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    first, second, *_, manifest = (tmp_path / "export" / name for name in files)
    assert keys_in(second, first) == "cab"
    assert keys_in(tmp_path / "export") == keys_in(manifest) == "abc"
    with pytest.raises(CommandError, match="twice"):
        keys_in(first, first)
