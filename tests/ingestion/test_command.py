import gzip

import pytest
from django.core.management import call_command

from tests.support.exports import LAYOUTS, delivery
from tests.support.site import records, rule


def test_the_command_writes_what_the_workers_write(site, cast, tmp_path, capsys):
    pipeline = site.pipeline(rule(site.lookup("k,v\nk1,one\n")))
    # The encoding shows only in the last row.
    content = ("in,n\na,b,c\n" + "k1,plain\n" * 150_000 + "k2,Déjà payé à l'hôtel\n").encode(
        "cp1252"
    )
    (file := tmp_path / "bill.csv").write_bytes(content)
    out = tmp_path / "out.csv"
    call_command("enrich", pipeline["id"], str(file), "-o", str(out), "--tenant", cast.tenant.slug)
    assert out.read_bytes() == site.run(pipeline, content)["content"]
    assert [row["line"] for row in records((tmp_path / "out.csv.rejects.csv").read_bytes())] == [
        "2"
    ]
    assert "150,002 rows in, 150,001 out" in capsys.readouterr().err


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_command_takes_files_a_folder_or_a_manifest(site, cast, tmp_path, layout):
    def enrich(*paths):
        out, tenant = tmp_path / "out.csv.gz", cast.tenant.slug
        call_command("enrich", pipeline["id"], *map(str, paths), "-o", str(out), "--tenant", tenant)
        return [row["out"] + row["n"] for row in records(gzip.decompress(out.read_bytes()))]

    pipeline = site.pipeline(rule(site.lookup("k,v\na,A\nb,B\n")))
    latest = delivery(layout, 2, ["b", "a"])
    for name, content in (delivery(layout, 1, ["a", "a", "a"]) | latest).items():
        (path := tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    first, second, *_, manifest = (tmp_path / "copy" / name for name in latest)
    assert enrich(tmp_path / "copy") == enrich(manifest) == ["B2", "A2"]
    assert enrich(second, first) == ["A2", "B2"]
