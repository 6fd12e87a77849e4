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
from urllib.parse import urlsplit

from tests.support.processes import eventually

TABLE = """k,network,from,price,open,note
007,10.0.0.0/8,2026-01-31,12.50,true,"Zürich, CH"
NA,2001:db8::/32,2026-02-01,3,false,
"""
BILL = "in,address,cost\n007,10.1.2.3,5\nna,2001:db8::1,7\n1,2,3,too many\n"
EVENT = {"in": "007", "address": "2001:db8::1"}
SECRET_KEY = "Only for the recorded folders, whose stored headers it encrypts."
# Large enough for its previous versions to be kept as deltas.
SHARES = "service,team,percent\nnet,Shop,2\nnet,Data,1\n" + "".join(
    f"service-{n},Team {n},1\n" for n in range(300)
)
SHOWBACK = [
    {"name": "Euros", "type": "set", "field": "eur", "formula": "{cost} * 0.9", "round": 2},
    {
        "name": "Shared",
        "lookup": "Shares",
        "match": [{"field": "service", "column": "service"}],
        "pick": "split",
        "share": "percent",
        "amounts": ["cost", "eur"],
        "round": 2,
        "output": [{"field": "team", "column": "team"}],
    },
]
PARTS = {"part-1.csv": "service,cost\nnet,10.00\n", "part-2.jsonl": '{"service":"x","cost":1.5}\n'}
RECEIVER = "https://siem.example.com/events/"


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


def fill_team(server, live):
    """What a team keeps: history, reviews, links, a bill in parts with totals, a destination."""
    site, shares = live.site, live.site.lookup(SHARES, ["service", "team"], name="Shares")
    lookup = f"lookups/{shares['id']}/"

    def edit(**changes):
        site.wait(f"{lookup}versions/{site.post(f'{lookup}edits/', changes)['number']}/")

    edit(add_columns=["note"], put=[{"service": "net", "team": "Shop", "note": "007"}])
    edit(rename_columns={"note": "remark"})
    pipeline = site.pipeline(*SHOWBACK, name="Showback")
    showback = f"pipelines/{pipeline['id']}/"
    site.post(showback, {"totals": {"by": ["team"], "sum": ["cost", "eur"]}}, "PATCH")
    run = f"runs/{site.run(pipeline, PARTS, format='csv')['id']}/"
    site.post(run, {"keep": True}, "PATCH")
    server.command("grant", live.slug, RECEIVER, "--write", check=True)
    site.post(f"{showback}destination/", {"url": RECEIVER, "headers": {"X-Key": "1"}}, "PUT")
    link = urlsplit(site.post(f"{lookup}links/")["url"]).path
    site.post(lookup, {"review": True}, "PATCH")
    edit(put=[{"service": "net", "team": "Data", "percent": "3"}])
    eventually(lambda: len(list(server.folder.rglob("*.delta"))) >= 2, 120)
    return [
        link,
        *(f"{lookup}table.csv?version={n}" for n in (1, 2, 3)),
        *(f"{lookup}versions/4/{part}" for part in ("", "diff/")),
        *(showback + part for part in ("", "revisions/", "destination/")),
        *(run + part for part in ("", "output/", "totals/", "totals.csv", "unmatched/", "rows/")),
    ]


def read(site, path):
    answer = site.request("GET", path)
    assert answer.status == 200, path
    is_json = answer.headers["Content-Type"] == "application/json"
    return answer.json() if is_json else answer.body.decode()


def record(folder):
    from tests.support.server import Server

    with Server(folder, SECRET_KEY=SECRET_KEY) as server:
        server.start()
        live = server.new_tenant()
        paths = [*fill(live.site), *fill_team(server, live)]
        answers = {path: read(live.site, path) for path in paths}
        server.command("backup", folder / "copy", check=True)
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
