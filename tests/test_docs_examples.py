"""The worked examples in `docs/` run as they are written.

A code block whose fence has `title=NAME` is saved as that file. In a `console` block, each `$`
line is run, and the lines below it, if any, are what it must print; `...` stands for any text.
The variables that the pages describe are set, and `$FEEDS` serves the saved files.
"""

import doctest
import io
import json
import re
import shlex
import subprocess
import sys

import pytest
import xlsxwriter

from ingestion import tasks
from lookupsite.engine.matching.registry import OPERATORS
from lookupsite.engine.steps.filters import CONDITIONS
from lookupsite.jobs.worker import in_process
from lookupsite.tenants.scope import all_tenants
from tests.support.remote import answer, grant
from tests.support.server import COMMAND, ROOT
from tests.support.site import rule, table

BLOCK = re.compile(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
STEP = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
EXAMPLES = [page for page in sorted(ROOT.glob("docs/*.md")) if " title=" in page.read_text()]
END = "\x1e"


def files_of(page):
    return {title: text for _, title, text in BLOCK.findall(page.read_text()) if title}


def plain_json_of(page):
    """The blocks that are no files: what a page says is sent or received."""
    blocks = BLOCK.findall(page.read_text())
    return [text for language, title, text in blocks if (language, title) == ("json", "")]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda page: page.name)
def test_an_example_prints_what_its_page_says(example, live, network, tmp_path):
    remote = network.server()
    for title, text in (files_of(ROOT / "docs/api.md") | files_of(example)).items():
        (file := tmp_path / title).write_text(text)
        remote.serve(f"/feeds/{title}", lambda it, file=file: answer(file.read_bytes())(it))
    command = shlex.join(COMMAND)
    script = [
        "set -eo pipefail",
        f'python3() {{ {shlex.quote(sys.executable)} "$@"; }}',
        f'lookupsite() {{ {command} "$@" $([ $1 = grant ] || echo --tenant $TENANT); }}',
    ]
    steps = []
    for language, _, text in BLOCK.findall(example.read_text()):
        for command, output in STEP.findall(text) if language == "console" else ():
            script += [command, f"printf {END}"]
            steps.append((command, output.strip()))
    env = live.server.env | {
        "SITE": live.server.address,
        "TENANT": live.slug,
        "TOKEN": live.site.token,
        "BEN": live.server.new_member(live.slug, "editor").site.token,
        "FEEDS": f"{remote.url}/feeds",
        "SIEM": remote.serve("/siem", b"{}"),
        "XDG_CACHE_HOME": str(tmp_path),
        "PYTHONPATH": str(ROOT),
    }
    done = subprocess.run(
        ["bash", "-c", "\n".join(script)],
        cwd=tmp_path,
        env=env,
        capture_output=True,
        text=True,
        timeout=900,  # so that a loop that never ends is a failure
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert any(expected for _, expected in steps)
    fits = doctest.OutputChecker().check_output
    for (command, expected), printed in zip(steps, done.stdout.split(END)[:-1], strict=True):
        if expected:
            assert fits(expected, printed.strip(), doctest.ELLIPSIS), (command, printed)
        else:
            assert not printed.startswith('{"error"'), (command, printed)
    if "$SIEM" in example.read_text():
        received = [seen.body.decode() for seen in remote.seen if seen.path == "/siem"]
        assert received == plain_json_of(example)


def workbook_of(text):
    with xlsxwriter.Workbook(out := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, line in enumerate(text.splitlines()):
            sheet.write_row(number, 0, line.split(","))
    return out.getvalue()


def test_the_bill_is_totalled_from_workbooks_and_daily_deliveries(site, s3, scope):
    files = files_of(page := ROOT / "docs/cloud-bill.md")
    keys = {"Accounts": "Account", "Rates": ["Currency", "From"]}
    for name, key in (keys | {"Shares": ["Service", "Cost centre"]}).items():
        site.lookup(workbook_of(files[f"{name.lower()}.csv"]), key, name=name)
    site.send("POST", "pipelines/import/", files["bill.yaml"])
    grant(f"s3://{s3.bucket}/", write=True)
    site.send("POST", "watches/", plain_json_of(page)[0].replace("//bills/", f"//{s3.bucket}/"))

    period = "acme/20260501-20260601"
    for day, totals in ((1, ["702.00", "780.00"]), (2, ["900.00", "1000.00"])):
        parts = {f"cur/{period}/{day}/acme-{n}.csv": f"may-{n}.csv" for n in range(1, day + 1)}
        for key, name in parts.items():
            s3.put(key, files[name])
        s3.put(f"cur/{period}/acme-Manifest.json", json.dumps({"reportKeys": list(parts)}))
        with in_process(), all_tenants():
            tasks.check_watches()
        runs = site.get("runs/")["results"]
        assert len(runs) == day
        assert site.get(f"runs/{runs[0]['id']}/totals/")["total"]["sums"] == totals
        assert list(s3.keys("enriched/")) == [f"enriched/{period}.csv"]


def test_a_price_lasts_until_a_row_that_fits_as_well(site):
    page = (ROOT / "docs/rules.md").read_text()
    rows = re.findall(r"^\| `(\S*\*)` \| (\S+) \| (\d+) \|$", page, re.MULTILINE)
    prices = site.lookup(table([("k", "From", "v"), *rows]), ["k", "From"])
    priced = rule(prices, "wildcard")
    priced["match"].append({"field": "day", "column": "From", "op": "range"})
    days = [{"in": "app-1", "day": day} for day in ("2026-05-31", "2026-06-01")]
    assert [event["out"] for event in site.enrich(site.pipeline(priced), days)] == [10, 12]


def test_the_report_on_the_files_page_has_two_records(site):
    report = BLOCK.search((ROOT / "docs/files.md").read_text())[3]
    lookup = site.lookup(report, "Service")
    assert [row["Service"] for row in site.rows(lookup)] == ["Disks", "Queues"]


def test_the_rules_page_shows_a_working_document_and_names_every_operator(site):
    page = (ROOT / "docs/rules.md").read_text()
    site.lookup("code,opened,closed,region\nS1,2020-01-01,,North\n", "code", name="Shops")
    pipeline = json.loads(site.send("POST", "pipelines/", BLOCK.search(page)[3]))
    order = {"Channel": "web", "Shop": "s1", "Day": "2026-05-01", "URL": "/?utm_campaign=May"}
    assert site.enrich(pipeline, order)["Line"] == "North: May"
    assert [name for name in [*OPERATORS, *CONDITIONS] if f"`{name}`" not in page] == []
