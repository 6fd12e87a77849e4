"""Adds this release's data folder: `python -m tests.releases.record`.

Beside the folder go the API's answers about it, which later code has to give again.
"""

import json
import os
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

TABLE = """k,network,from,price,open,note
007,10.0.0.0/8,2026-01-31,12.50,true,"Zürich, CH"
NA,2001:db8::/32,2026-02-01,3,false,
"""
BILL = "in,address,cost\n007,10.1.2.3,5\nna,2001:db8::1,7\n1,2,3,too many\n"
EVENT = {"in": "007", "address": "2001:db8::1"}


def fill(site):
    """Gives the paths at which the API shows what it made."""
    codes = site.lookup(TABLE, name="Codes", tags=["kept"])
    site.version(codes, TABLE.replace("12.50", "13"), mode="merge")
    site.version(codes, TABLE.replace("NA", "ZZ"), hold=True)
    matches = [{"field": "in", "column": "k"}, {"field": "address", "column": "network"}]
    rules = [{"name": m["column"], "lookup": "Codes", "match": [m]} for m in matches]
    pipeline = site.pipeline(*rules, name="Bills", weight="cost")
    run = f"runs/{site.run(pipeline, BILL)['id']}/"
    export = f"exports/{site.post('exports/', {'lookup': codes['id']})['id']}/"
    site.wait(export)
    versions = f"lookups/{codes['id']}/versions/"
    return [
        *(f"{versions}{n}/{part}" for n in (1, 2, 3) for part in ("", "rows/", "original/")),
        f"{versions}2/diff/",
        f"pipelines/{pipeline['id']}/",
        *(run + part for part in ("", "output/", "rejects/", "unmatched/", "rows/", "summary/")),
        f"{export}file/",
    ]


def read(site, path):
    answer = site.request("GET", path)
    assert answer.status == 200, path
    is_json = answer.headers["Content-Type"] == "application/json"
    return answer.json() if is_json else answer.body.decode()


def record(folder):
    from tests.support.server import Server

    with Server(folder) as server:
        server.start()
        live = server.new_tenant()
        answers = {path: read(live.site, path) for path in fill(live.site)}
        server.command("backup", folder / "copy", check=True)
    (folder / "copy/secret-key").unlink()
    with closing(sqlite3.connect(folder / "copy/lookupsite.sqlite3")) as database:
        database.executescript("UPDATE jobs_job SET worker = ''; VACUUM")  # this machine's name
    (folder / "answers.json").write_text(json.dumps({"tenant": live.slug, "answers": answers}))
    with tarfile.open(Path(__file__).with_name(f"{version('lookupsite')}.tar.xz"), "w:xz") as kept:
        kept.add(folder / "copy", "data")
        kept.add(folder / "answers.json", "answers.json")


if __name__ == "__main__":
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    record(Path(tempfile.mkdtemp()))
