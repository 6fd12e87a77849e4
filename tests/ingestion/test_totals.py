import io
import json
from decimal import Decimal

import openpyxl
import pytest
from django.core import mail
from django.core.management import call_command

from tests.support.site import records, refused, rule

TEAMS = "k,v,share\nnet,Shop,50\nnet,Data,30\nnet,Ops,20\nweb,Shop,1\n"
BILL = "in,kind,cost\nnet,a,100.01\nweb,b,7\nvm,b,-2.5\ntest,a,40\n"
NO_TESTS = {"name": "d", "type": "drop", "when": {"field": "in", "op": "equals", "value": "test"}}
TOTALS = {"by": ["out", "kind"], "sum": ["cost"]}


@pytest.fixture
def teams(site):
    return site.lookup(TEAMS, ["k", "v"])


@pytest.fixture
def pipeline(site, teams):
    shared = rule(teams, default="Nobody")
    shared |= {"pick": "split", "share": "share", "amounts": ["cost"], "round": 2}
    return site.pipeline(shared, NO_TESTS, totals=TOTALS)


def listed(answer):
    return [(*each["values"], each["rows"], *each["sums"]) for each in answer["results"]]


@pytest.mark.parametrize("chunk_bytes", [16, 1 << 30])
def test_totals_list_the_largest_first_and_reconcile(site, pipeline, settings, chunk_bytes):
    settings.CHUNK_BYTES = chunk_bytes
    run = site.run(pipeline, BILL)
    assert [run[f"rows_{n}"] for n in ("in", "added", "out", "dropped")] == [4, 2, 5, 1]
    answer = site.get(f"runs/{run['id']}/totals/")
    assert listed(answer) == [
        ("Shop", "a", 1, "50.01"),
        ("Data", "a", 1, "30.00"),
        ("Ops", "a", 1, "20.00"),
        ("Shop", "b", 1, "7.00"),
        ("Nobody", "b", 1, "-2.50"),
    ]
    assert [answer[part] for part in ("input", "dropped", "total")] == [
        {"rows": 4, "sums": ["144.51"]},
        {"rows": 1, "sums": ["40"]},
        {"rows": 5, "sums": ["104.51"]},
    ]
    second = site.get(f"runs/{run['id']}/totals/", by="kind", page_size=1, page=2)
    assert (listed(second), second["count"]) == ([("b", 2, "4.50")], 2)


def test_the_change_since_an_earlier_run_includes_groups_that_are_gone(site, pipeline):
    earlier, later = site.run(pipeline, BILL), site.run(pipeline, "in,kind,cost\nweb,b,10\n")
    answer = site.get(f"runs/{later['id']}/totals/", by="out", since=earlier["id"])
    changes = {each["values"][0]: Decimal(each["changes"][0]) for each in answer["results"]}
    assert changes == {"Shop": Decimal("-47.01"), "Data": -30, "Ops": -20, "Nobody": Decimal("2.5")}
    refused(lambda: site.get(f"runs/{later['id']}/totals/", since="nothing"), "no run")
    refused(lambda: site.get(f"runs/{later['id']}/totals/", by="team"), "no field “team”")


def test_totals_download_as_csv_and_as_a_workbook_of_numbers(site, pipeline):
    run = site.run(pipeline, BILL + "vm,=1+1,0.00000000000000000001\n")
    rows = records(site.send("GET", f"runs/{run['id']}/totals.csv?by=kind"))
    assert [list(row.values()) for row in rows][2] == ["'=1+1", "1", "0.00000000000000000001"]
    book = openpyxl.load_workbook(io.BytesIO(site.send("GET", f"runs/{run['id']}/totals.xlsx")))
    header, first, *_, tiny, _, total = book["Totals"].iter_rows()
    assert [cell.value for cell in (*header, *first)] == [
        *("out", "kind", "Rows", "cost"),
        *("Shop", "a", 1, 50.01),
    ]
    assert (tiny[1].value, tiny[1].data_type, tiny[3].value) == ("=1+1", "s", 1e-20)
    assert [cell.value for cell in total] == ["Total", None, 6, 104.51]
    steps = [row[:3] for row in book["Reconciliation"].values][1:5]
    assert [step[0] for step in steps] == ["Input", "Added by rules", "Dropped", "Result"]


def test_the_mail_shows_the_largest_groups(site, pipeline):
    site.run(pipeline, BILL)
    assert "Total: cost 104.51\n1. Shop / a: cost 50.01\n" in mail.outbox[-1].body


def test_totals_are_added_to_a_runs_pipeline_in_one_step(site, teams):
    run = site.run(plain := site.pipeline(rule(teams)), BILL)
    refused(lambda: site.get(f"runs/{run['id']}/totals/"), "no totals", status=(409,))
    refused(lambda: site.post(f"runs/{run['id']}/totals/", {}), "Name a field")
    again = site.finish(site.post(f"runs/{run['id']}/totals/", {"sum": ["cost"]}))
    assert listed(site.get(f"runs/{again['id']}/totals/")) == [(4, "144.51")]
    assert site.get(f"pipelines/{plain['id']}/")["totals"] == {"by": [], "sum": ["cost"]}


def test_a_field_that_the_file_lacks_fails_the_run_by_name(site):
    refused(lambda: site.run(site.pipeline(totals={"sum": ["price"]}), BILL), "no field “price”")


@pytest.mark.parametrize("chunk_bytes", [16, 1 << 30])
def test_a_groups_rows_and_their_explanations_use_the_whole_runs_spend(
    site, teams, settings, chunk_bytes
):
    settings.CHUNK_BYTES = chunk_bytes
    shared = rule(teams) | {"pick": "split", "share_by": "cost", "amounts": ["cost"], "round": 2}
    by_spend = site.pipeline(shared, totals={"by": ["out"], "sum": ["cost"]})
    run = site.run(by_spend, "in,cost,out\nnet,10,\n" + "vm,3,Shop\nvm,1,Data\n" * 20)
    row, *others = site.get(f"runs/{run['id']}/rows/", group=json.dumps({"out": "Data"}))["results"]
    assert (row["cells"]["cost"], len(others)) == ("2.50", 20)
    [report] = site.get(f"runs/{run['id']}/rows/{row['id']}/explain/")["rules"]
    assert [part["share"] for part in report["parts"]] == ["60", "20", "0"]
    refused(lambda: site.enrich(by_spend, {"in": "net"}), "share_by")


def test_a_version_with_a_bad_share_is_refused(site, teams, pipeline):
    refused(lambda: site.version(teams, TEAMS + "db,Shop,-1\n"), "“-1”", "share")


def test_a_held_versions_impact_shows_the_money_that_would_move(site, teams, pipeline):
    site.run(pipeline, BILL)
    held = site.version(teams, "k,v,share\nnet,Shop,50\nnet,Data,50\nweb,Shop,1\n", hold=True)
    path = f"lookups/{teams['id']}/versions/{held['number']}/impact/"
    site.get(path)
    effect = site.get(path)["results"][0]["effect"]
    assert (effect["records"], effect["changed"]["records"]) == (3, 1)
    moves = {each["values"][0]: each["changes"] for each in effect["moved"]["largest"]}
    assert moves == {"Data": ["20.00"], "Ops": ["-20.00"]}


def test_the_command_writes_totals(site, cast, pipeline, tmp_path):
    (bill := tmp_path / "bill.csv").write_text(BILL)
    paths = ["-o", tmp_path / "out.csv", "--totals", totals := tmp_path / "totals.csv"]
    call_command("enrich", pipeline["name"], bill, *paths, "--tenant", cast.tenant.slug)
    assert totals.read_text().splitlines()[:2] == ["out,kind,rows,cost", "Shop,a,1,50.01"]


def test_runs_of_deleted_pipelines_are_not_offered_to_compare(site, pipeline, teams, pages, cast):
    other = site.pipeline(rule(teams), totals=TOTALS)
    earlier, later = site.run(other, BILL), site.run(pipeline, BILL)
    for each in (other, pipeline):
        site.send("DELETE", f"pipelines/{each['id']}/")
    page = pages(cast.editor).get(pages.url("ingestion:totals", later["id"]))
    assert (page.status_code, earlier["id"] in page.text) == (200, False)
