"""The Python API against a real site."""

import io
import os
import re
import subprocess
import sys

import pandas as pd
import polars as pl
import pytest
import urllib3

import lookupsite
from tests.support.processes import free_port
from tests.support.server import ROOT
from tests.support.site import rule

TYPED = "k,v,n,d,b\n007,A,1,2026-01-02,true\n012,B,,,\n"


@pytest.fixture
def connect(live, tmp_path):
    def connect(token=live.site.token):
        return lookupsite.connect(live.url("lookups/"), token, cache=tmp_path / "cache")

    return connect


@pytest.fixture
def answers(monkeypatch):
    """The last part of each request's path, with the status of its answer."""
    seen, real = [], urllib3.HTTPConnectionPool.urlopen

    def urlopen(self, method, url, *args, **options):
        answer = real(self, method, url, *args, **options)
        seen.append((url.partition("?")[0].strip("/").rpartition("/")[2], answer.status))
        return answer

    monkeypatch.setattr(urllib3.HTTPConnectionPool, "urlopen", urlopen)
    return seen


def test_the_manuals_example_runs_with_no_django(live, tmp_path):
    script = """if True:
        import doctest, os, re, sys, urllib3
        import lookupsite.client.connection
        lookupsite.client.connection._QUIET_SECONDS = 600  # no progress bar on a slow machine
        before, pipeline, after = re.split(r"(?s)```yaml\\n(.*?)```", open(sys.argv[1]).read())
        runner, names = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS), {}
        for text in (before, after):
            test = doctest.DocTestParser().get_doctest(text, names, "python.md", None, 0)
            runner.run(test, clear_globs=False)
            names = test.globs
            headers = {"Authorization": "Bearer " + os.environ["TOKEN"]}
            address = os.environ["SITE"] + "/api/v1/pipelines/import/"
            urllib3.request("POST", address, body=pipeline, headers=headers)
        print(runner.failures, runner.tries > 10, "django" in sys.modules)
    """
    env = {k: v for k, v in os.environ.items() if not re.match("DJANGO|LOOKUPSITE", k)}
    env |= {"SITE": live.server.address, "TOKEN": live.site.token, "XDG_CACHE_HOME": tmp_path}
    command = [sys.executable, "-c", script, "docs/python.md"]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("0 True False\n", "")


def test_a_table_is_typed_and_goes_back_unchanged(live, connect):
    lookup, site = live.site.lookup(TYPED, name="Towers"), connect()
    frame = site.table("towers")
    assert frame["k"].tolist() == ["007", "012"]
    assert [str(frame[name].dtype) for name in "ndb"] == ["Int64", "datetime64[ms]", "boolean"]
    for again in (frame, frame.set_index("k"), pl.from_pandas(site.table("Towers", text=True))):
        number = site.publish("Towers", again).number
        assert live.site.rows(lookup, number) == live.site.rows(lookup, 1)


@pytest.mark.parametrize("mode", ["merge", "update"])
@pytest.mark.parametrize("rates", [[1.25, 2e-7], [1.234, 5.0]])
def test_floats_join_a_column_that_has_decimal_commas(live, connect, mode, rates):
    live.site.lookup("k;rate\na;0,5\nb;1.000,75\nc;3\n", ["k"], name="Rates")
    site = connect()
    site.publish("Rates", pd.DataFrame({"k": ["c", "d"], "Rate": rates}), mode=mode)
    assert site.table("Rates")["rate"].tolist() == [0.5, 1000.75, *rates]
    assert site.table("Rates", text=True)["rate"][2] == str(rates[0]).replace(".", ",")


def test_a_held_version_is_not_the_table_until_it_is_active(connect):
    site = connect()
    site.publish("T", pd.DataFrame({"k": ["a"], "v": ["old"]}), ["k"])
    held = site.publish("T", pd.DataFrame({"k": ["a"], "v": ["new"]}), hold=True)
    assert held == lookupsite.Version("T", 2, "held", 1)
    assert [site.table("T", version=number)["v"][0] for number in (None, 2)] == ["old", "new"]


def test_enrich_equals_a_run_on_the_site(live, connect):
    table = "k;v\n1,50;12,50\n2;NULL\n"
    lookup = live.site.lookup(table, types={"k": "number"}, empty_values=["NULL"], decimal=",")
    pinned = rule(lookup) | {"version": 1, "output": [{"field": "then", "column": "v"}]}
    label = {"name": "Label", "type": "set", "field": "label", "value": "{out} for {in}"}
    pipeline = live.site.pipeline(rule(lookup, default="0"), pinned, label)
    live.site.version(lookup, table + "3;4,0\n")
    frame = pd.DataFrame({"in": [1.5, 2, 3, None]})
    run = live.site.run(pipeline, frame.to_parquet(), filename="frame.parquet")
    got = connect().enrich(pipeline["name"], frame)
    pd.testing.assert_frame_equal(got, pd.read_parquet(io.BytesIO(run["content"])))
    assert got["label"][0] == "12,50 for 1.5"


def test_nothing_is_downloaded_twice_and_every_change_is_noticed(live, connect, answers):
    lookup = live.site.lookup("k,v\na,one\n", name="T")
    pipeline, site = live.site.pipeline(rule(lookup), name="P"), connect()

    def enrich(site):
        answers.clear()
        return site.enrich("P", pd.DataFrame({"in": ["a"]})).get("out", [None])[0], answers

    assert enrich(site) == ("one", [("snapshot", 200), ("table.arrow", 200)])
    assert enrich(site) == ("one", [("snapshot", 304)])
    assert enrich(connect()) == ("one", [("snapshot", 200), ("table.arrow", 304)])
    live.site.version(lookup, "k,v\na,two\n")
    assert enrich(site) == ("two", [("snapshot", 200), ("table.arrow", 200)])
    live.site.post(f"lookups/{lookup['id']}/versions/1/activate/")
    assert enrich(site) == ("one", [("snapshot", 200), ("table.arrow", 304)])
    live.site.post(f"pipelines/{pipeline['id']}/", {"bypass": True}, "PATCH")
    assert enrich(site) == (None, [("snapshot", 200)])
    assert site.table("T").equals(site.table("T"))
    assert answers[-1] == ("table.parquet", 304)


def test_the_cache_is_private_bounded_and_outlives_damage(live, connect, tmp_path):
    site = connect()
    for number in range(5):
        site.publish("T", pd.DataFrame({"k": ["a"], "v": [number]}), "k")
        site.table("T")
    live.site.pipeline(rule({"name": "T"}), name="P")
    connect().enrich("P", frame := pd.DataFrame({"in": ["a"]}))
    [folder] = (tmp_path / "cache").iterdir()
    assert (folder.stat().st_mode & 0o777, len(list(folder.rglob("download")))) == (0o700, 3)
    for path in [*folder.rglob("download"), *folder.rglob("table")]:
        path.unlink()
        path.write_bytes(b"damaged")
    assert site.table("T")["v"][0] == site.enrich("P", frame)["out"][0] == 4


def test_a_slow_transfer_shows_its_progress(connect, monkeypatch, capsys):
    site, frame = connect(), pd.DataFrame({"k": ["a"]})
    monkeypatch.setattr("lookupsite.client.connection._QUIET_SECONDS", 0)
    site.publish("T", frame, "k")
    site.table("T")
    assert re.search("(?s)Uploading T.*Building T.*Downloading T", capsys.readouterr().err)


def test_values_that_a_rule_cannot_read_are_a_warning(live, connect):
    lookup = live.site.lookup("k,v\n1,a\n", types={"k": "number"})
    name = live.site.pipeline(rule(lookup))["name"]
    with pytest.warns(UserWarning, match="could not be read as a number in 1 record.*“many”"):
        connect().enrich(name, pd.DataFrame({"in": ["1", "many"]}))


def test_errors_say_what_the_site_said(live, connect):
    site, frame = connect(), pd.DataFrame({"k": ["a", "a"], "v": ["x", "y"]})
    paused = live.site.pipeline(name="Bill")
    live.site.post(f"pipelines/{paused['id']}/pause/")
    viewer = connect(live.site.post("tokens/", {"name": "Reader", "role": "viewer"})["secret"])
    for action, status, words in [
        (lambda: connect("wrong"), 401, "token"),
        (lambda: viewer.publish("T", frame, "k"), 403, "(?i)editor"),
        (lambda: site.enrich("Bil", frame), 404, "“Bill”"),
        (lambda: site.enrich("Bill", frame), 409, "paused"),
        (lambda: site.publish("T", frame, "k"), None, "different values.*duplicates"),
    ]:
        with pytest.raises(lookupsite.SiteError, match=words) as caught:
            action()
        assert caught.value.status == status
    assert site.publish("T", frame, "k", duplicates="last").rows == 1
    for options in ({}, {"key": "k", "hold": True}, {"key": "k", "mode": "merge"}):
        with pytest.raises(lookupsite.Refusal, match="There is no lookup “U”"):
            site.publish("U", frame, **options)


def test_a_site_that_is_away_is_an_outage():
    with pytest.raises(lookupsite.Outage, match=r"connection to 127\.0\.0\.1"):
        lookupsite.connect(f"http://127.0.0.1:{free_port()}", "token")
    with pytest.raises(lookupsite.Refusal, match="https://"):
        lookupsite.connect("lookups.example.com", "token")
