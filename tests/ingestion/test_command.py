from django.core.management import call_command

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
