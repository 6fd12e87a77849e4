import gzip
import os
import signal
import subprocess
import sys

import pytest
from django.core.management import CommandError, call_command

from ingestion.services import streams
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


@pytest.fixture
def piped(cast, monkeypatch):
    """Runs the command on a pipe. `steps` gives more input whenever the command would wait."""

    def run(pipeline, steps, stdout, *options):
        def arrived(pipe):
            if (more := next(steps, None)) is None:
                signal.raise_signal(signal.SIGTERM)
            else:
                sender.write(more)
            return real(pipe)

        reading, writing = os.pipe()
        with (
            os.fdopen(reading) as stdin,
            os.fdopen(writing, "wb", 0) as sender,
            stdout.open("w") as out,
            monkeypatch.context() as own,
        ):
            real = streams._arrived
            own.setattr(sys, "stdin", stdin)
            own.setattr(sys, "stdout", out)
            own.setattr(streams, "_arrived", arrived)
            sender.write(next(steps))
            call_command("enrich", pipeline["id"], "-", *options, "--tenant", cast.tenant.slug)

    return run


def test_a_pipe_streams_with_options_and_totals(site, piped, tmp_path, capsys):
    lookup, totals = site.lookup("k,v\né,one\n"), {"by": ["out"], "sum": ["n"]}
    pipeline, out = site.pipeline(rule(lookup), totals=totals), tmp_path / "out.jsonl.gz"

    def steps():
        def written():
            return gzip.decompress(out.read_bytes()).decode().splitlines()

        yield '; a log\n{"in":"é","n":"1,250"}\n'.encode("cp1252")
        assert written() == []  # it may yet be the footer
        yield b'; more\n{"in":"x","n":"2"}\n'
        assert written() == ['{"in":"é","n":"1,250","out":"one"}']
        site.post(f"pipelines/{pipeline['id']}/", {"totals": None, "weight": "n"}, "PATCH")
        yield b'bad\n{"a":%b}\n{"in":"\xe9","n":"1"}\nend\n' % (b"[" * 500 + b"]" * 500)
        assert len(written()) == 3

    reading = ["--encoding=cp1252", "--comment=;", "--decimal=,", "--skip-footer=1"]
    writing = [
        "--compression=gzip",
        "--totals",
        tmp_path / "t.csv",
        "--rejects",
        tmp_path / "r.csv",
    ]
    piped(pipeline, steps(), out, *writing, *reading)
    sums = {row["out"]: float(row["n"]) for row in records((tmp_path / "t.csv").read_bytes())}
    assert sums == {"one": 2.25, "": 2}
    rejects = records((tmp_path / "r.csv").read_bytes())
    assert [row["line"] for row in rejects] == ["5", "6"]
    said = capsys.readouterr().err
    assert all(each in said for each in ("1 rows in", "4 rows in, 2 out", "'x'", "“end”")), said


@pytest.mark.parametrize("options", [["--records=Records"], ["--format=jsonl"], []])
def test_a_pipe_of_documents_gives_what_a_file_does(site, cast, piped, tmp_path, options):
    pipeline, line = site.pipeline(rule(site.lookup("k,v\na,one\n"))), b'{"Records":[{"in":"a"}]}\n'
    (file := tmp_path / "file").write_bytes(3 * line)
    whole, streamed = tmp_path / "whole", tmp_path / "streamed"
    call_command(
        "enrich", pipeline["id"], file, "-o", whole, *options, "--tenant", cast.tenant.slug
    )
    piped(pipeline, iter([2 * line, line]), streamed, *options)
    assert streamed.read_bytes() == whole.read_bytes()
    assert streamed.read_bytes().count(b"one") == 3


def test_a_pipe_replaces_the_file_that_it_reads_only_at_its_end(site, cast, tmp_path, monkeypatch):
    pipeline, line = site.pipeline(rule(site.lookup("k,v\na,one\n"))), b'{"in":"a"}\n'
    (file := tmp_path / "a.jsonl").write_bytes(line * 200_000)  # more than a pipe holds
    with subprocess.Popen(["cat", file], stdout=subprocess.PIPE, text=True) as cat:
        monkeypatch.setattr(sys, "stdin", cat.stdout)
        call_command("enrich", pipeline["id"], "-", "-o", file, "--tenant", cast.tenant.slug)
    assert file.read_bytes().count(b'{"in":"a","out":"one"}\n') == 200_000


@pytest.mark.parametrize("name", ["out.ods", "out.csv.bz2"])
def test_the_command_refuses_an_extension_that_it_cannot_write(site, cast, tmp_path, name):
    (file := tmp_path / "bill.csv").write_text("in\na\n")
    words = site.pipeline()["id"], str(file), "-o", str(tmp_path / name)
    with pytest.raises(CommandError, match="cannot be written as"):
        call_command("enrich", *words, "--tenant", cast.tenant.slug)
    assert list(tmp_path.iterdir()) == [file]
