import json
import subprocess
from pathlib import Path

import pytest

from tests.releases.record import EVENT, SECRET_KEY, read
from tests.releases.record_unfinished import ROWS
from tests.support.server import Server
from tests.support.site import Site, records

RELEASES = sorted(Path(__file__).parent.glob("*.tar.xz"))
UNFINISHED = sorted(Path(__file__).parent.glob("unfinished/*.tar.xz"))


def as_far_as(then, now):
    """`now`, without the keys that later releases have added."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_far_as(then[key], now[key]) for key in then if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_far_as, then, now))
    return now


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_releases_data_folder_opens_whole_and_works(release, tmp_path):
    subprocess.run(["tar", "--no-same-owner", "-xf", release, "-C", tmp_path], check=True)
    kept = json.loads((tmp_path / "answers.json").read_text())
    with Server(tmp_path, DATABASE_URL="", RESULT_DAYS=36500, SECRET_KEY=SECRET_KEY) as server:
        server.start()
        site = Site(server.address, server.command("create_token", kept["tenant"]).stdout.strip())
        for path, then in kept["answers"].items():
            assert as_far_as(then, read(site, path)) == then, path
        [pipeline] = site.get("pipelines/", name="Bills")["results"]
        [run] = site.get("runs/", pipeline=pipeline["id"])["results"]
        again = site.finish(site.post(f"runs/{run['id']}/rerun/"))
        assert again["content"].decode() == kept["answers"][f"runs/{run['id']}/output/"]
        assert site.enrich(pipeline, EVENT)["note"] == "Zürich, CH"
        path = f"pipelines/{pipeline['id']}/"
        [first] = site.get(f"{path}revisions/")["results"]
        recorded = kept["answers"][f"runs/{run['id']}/"].get("revision")
        assert (first["number"], run["revision"], again["revision"]) == (1, recorded, 1)
        assert site.post(path, {"rules": []}, "PATCH")["revision"] == 2
        assert site.post(f"{path}revisions/1/restore/")["rules"] == pipeline["rules"]


@pytest.mark.parametrize("release", UNFINISHED, ids=lambda path: path.name)
def test_runs_that_a_release_left_unfinished_finish(release, tmp_path):
    subprocess.run(["tar", "--no-same-owner", "-xf", release, "-C", tmp_path], check=True)
    expected = [
        {"n": n, "in": key, "note": note, "out": "one" if key == "k1" else ""}
        for n, key, note in (row for row in ROWS[1:] if len(row) == 3)
    ]
    with Server(tmp_path, DATABASE_URL="", RESULT_DAYS=36500) as server:
        server.start()
        token = server.command("create_token", (tmp_path / "tenant").read_text()).stdout.strip()
        site = Site(server.address, token)
        runs = site.get("runs/")["results"]
        assert len(runs) == 5
        for run in runs:
            assert records(site.finish(run)["content"]) == expected
            [reject] = records(site.send("GET", f"runs/{run['id']}/rejects/"))
            [miss] = site.get(f"runs/{run['id']}/unmatched/")["results"]
            assert (reject["line"], miss["values"], miss["rows"]) == ("12", ["k0"], 50)
