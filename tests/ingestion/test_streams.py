"""A real site in a log pipeline: a pipe through the command, and senders of a slow destination."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import pytest

from tests.support.remote import answer
from tests.support.server import COMMAND
from tests.support.site import records, rule


@pytest.fixture
def lookup(live):
    return live.site.lookup("k,v\na,one\n")


def test_lines_are_passed_on_as_they_come_with_the_newest_version(live, lookup, tmp_path):
    name = live.site.pipeline(rule(lookup))["name"]
    command = [*COMMAND, "enrich", name, "-", "--tenant", live.slug]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=live.server.env, cwd=tmp_path, bufsize=0, **pipes) as child:

        def through(text):
            child.stdin.write(text)
            return json.loads(child.stdout.readline())["out"]

        assert through(b'{"in":"a"}\n') == "one"
        live.site.version(lookup, "k,v\na,two\n")
        assert through(b'not json\n\n{"in":"\xff"}\n{"in":"a"}\n{"in":') == "two"
        rest, said = child.communicate(b'"a"}')
    assert (child.returncode, rest) == (0, b'{"in":"a","out":"two"}\n')
    assert b"5 rows in, 3 out, 0 dropped, 2 rejected" in said
    rejects = records((tmp_path / "input.rejects.csv").read_bytes())
    assert [row["line"] for row in rejects] == ["2", "4"]


@pytest.mark.parametrize(
    ("sent", "expected"),
    [("in\na\n", "in,out\na,one\n"), ('{"Records":[{"in":"a"}]}\n', '{"in":"a","out":"one"}')],
)
def test_other_input_from_a_pipe_is_read_as_a_file(live, lookup, sent, expected):
    name = live.site.pipeline(rule(lookup))["name"]
    assert (
        expected
        in live.server.command("enrich", name, "-", "--tenant", live.slug, input=sent).stdout
    )


def test_a_destination_that_hangs_leaves_threads_for_other_tenants(server, network):
    remote = network.server()

    def sender(path, respond):
        tenant, url = server.new_tenant(), remote.serve(path, respond)
        server.command("grant", tenant.slug, url, "--write", check=True)
        pipeline = f"pipelines/{tenant.site.pipeline()['id']}/"
        tenant.site.post(f"{pipeline}destination/", {"url": url}, "PUT")
        return lambda: tenant.site.request("POST", f"{pipeline}ingest/", b"{}")

    def late(handler):
        remote.ended.wait()
        answer()(handler)

    slow, quick = sender("/slow", late), sender("/quick", b"")
    with ThreadPoolExecutor(40) as threads:
        try:
            sent = [threads.submit(slow) for _ in range(40)]
            # Each of two processes lets three wait. The rest are answered while those still do.
            turned_away = [each.result() for each in islice(as_completed(sent), 34)]
            assert {each.json()["code"] for each in turned_away} == {"busy"}
            assert {(each.status, each.headers["Retry-After"]) for each in turned_away} == {
                (503, "5")
            }
            assert quick().status == 200
        finally:
            remote.ended.set()
    assert 200 in [each.result().status for each in sent]
