import html
import re

import pytest

from ingestion.services import suggestions
from ingestion.services.suggestions import Keys, all_bare, bare, differences
from lookupsite.common.percentages import percent
from lookupsite.engine.runner import misses as misses_module
from tests.support.site import LocalSite, records, refused, rule, table


def missed(site, run, **query):
    return site.get(f"runs/{run['id']}/unmatched/", **query)["results"]


def test_misses_are_ranked_by_absolute_weight_with_a_close_key(site):
    pipeline = site.pipeline(
        rule(site.lookup("k,v\nLoad Balancers,Net\nDisks,Store\n")), weight="c"
    )
    run = site.run(pipeline, "in,c\nOtter,2\nOtter,-3\nLoad Balancer,40\nDisks,155\n")
    assert [(m["values"], m["rows"], m["weight"], m["suggestion"]) for m in missed(site, run)] == [
        (["Load Balancer"], 1, 40, ["Load Balancers"]),
        (["Otter"], 2, 5, None),
    ]
    assert missed(site, run)[0]["suggested_row"] == {"k": "Load Balancers", "v": "Net"}
    mapped = site.get(f"runs/{run['id']}/summary/")["mapped"]
    assert mapped == [{"field": "out", "rows": 1, "weight": 155, "share": 0.775}]


def test_a_weight_that_is_no_number_or_is_absurd_breaks_nothing(site):
    lookup = site.lookup("k,v\na,b\n")
    run = site.run(
        site.pipeline(rule(lookup), weight="c"), "in,c\nx,1e999\ny,n/a\na,1e308\na,1e308\nz,2\n"
    )
    assert {miss["values"][0]: miss["weight"] for miss in missed(site, run)}["y"] == 0
    assert 0 <= site.get(f"runs/{run['id']}/summary/")["mapped"][0]["share"] <= 1


def test_a_default_or_a_blank_is_not_mapped_and_a_fallback_rules_hit_is(site):
    first = rule(site.lookup("k,v\nhit,x\nblank,\n"), default="None")
    fallback = rule(site.lookup("k,v\nlate,y\n")) | {
        "name": "fallback",
        "when": {"field": "out", "op": "equals", "value": "None"},
    }
    run = site.run(site.pipeline(first, fallback), "in\nhit\nlate\nblank\nlost\nlost\n")
    listed = [(m["values"], m["weight"], m["blank"]) for m in missed(site, run, rule="r")]
    assert listed == [(["lost"], None, False), (["blank"], None, True)]
    assert {m["rule"] for m in missed(site, run, rule="1")} == {"fallback"}
    assert site.get(f"runs/{run['id']}/summary/")["mapped"][0]["share"] == 0.4


@pytest.mark.parametrize("compared", [100, 0], ids=["small table", "huge table"])
def test_each_kind_of_difference_is_named(site, monkeypatch, compared):
    monkeypatch.setattr(suggestions, "COMPARED_ROWS", compared)
    keys = ["WEST", "Key Vault", "00420", "Monitoring", "LHR", "acct-1234"]
    pipeline = site.pipeline(rule(site.lookup(table([("k", "v"), *((k, "x") for k in keys)]))))
    run = site.run(pipeline, "in\nwest\nKey  Vault\n420\nMonitroing\nLHX\nacct-1235\n")
    assert {m["values"][0]: (m["suggestion"], m["difference"]) for m in missed(site, run)} == {
        "west": (["WEST"], "letter case"),
        "Key  Vault": (["Key Vault"], "spacing"),
        "420": (["00420"], "leading zeros"),
        "Monitroing": (["Monitoring"], "a typo"),
        "LHX": (None, None),
        "acct-1235": (None, None),
    }


@pytest.mark.parametrize(
    ("value", "key", "named"),
    [
        ("east us", "EastUS", ["letter case", "spacing"]),
        ("Zurich", "Zürich", ["accents"]),
        ("us_east_1", "us-east-1", ["punctuation"]),
        ("storge", "Storage", ["letter case", "a typo"]),
        ("1.05", "1.5", None),
        ("1.5", "15", None),
        ("-5", "5", None),
        ("eastus", "eastus2", None),
        ("", "-", None),
    ],
)
def test_what_counts_as_close(value, key, named):
    assert differences(value, key) == named


@pytest.mark.parametrize(
    ("keys", "value", "near"),
    [
        (["Virtual Machine", "Storage", "Virtual Machines"], "Virtuel Machines", [2, 0]),
        (["Москва", "Минск"], "Масква", [0]),
        ([f"account-{n}" for n in range(1000)], "acount-123", [123]),
        (["a"], "", []),
        ([], "a", []),
    ],
)
def test_the_closest_keys_come_first(keys, value, near):
    assert Keys(keys).near(value) == [keys[at] for at in near]


def test_a_suggestion_must_satisfy_the_rules_other_matches_too(site):
    rates = site.lookup(
        "k,from,to,v\nBackups,2026-01-01,2026-01-31,a\nBackups,2026-03-01,2026-03-31,b\n",
        ["k", "from"],
    )
    dated = rule(rates)
    dated["match"].append({"field": "Day", "column": "from", "end_column": "to", "op": "range"})
    run = site.run(site.pipeline(dated), "in,day\nBackup,04/03/2026\nBackup,20/02/2026\n")
    assert [m["suggestion"] for m in missed(site, run)] == [["Backups", "2026-03-01"], None]


def test_two_fields_that_are_both_misspelt_find_their_row(site):
    both = rule(site.lookup("k,j,v\nDisks,North,a\nDisks,South,b\n", ["k", "j"]))
    both["match"].append({"field": "zone", "column": "j"})
    [miss] = missed(site, site.run(site.pipeline(both), "in,zone\ndisks,SOUTH\n"))
    assert (miss["suggestion"], miss["difference"]) == (["Disks", "South"], "letter case")


def test_an_ambiguous_value_lists_the_rows_that_tied_and_not_those_that_lost(site):
    lookup = site.lookup("k,v\n4,short\n44,one\n44,other\n", duplicates="keep")
    run = site.run(site.pipeline(rule(lookup, "prefix")), "in\n4420\n4420\n41\n")
    [tie] = site.get(f"runs/{run['id']}/ambiguous/")["results"]
    assert (tie["values"], tie["rows"]) == (["4420"], 2)
    assert [row["v"] for row in tie["tied"]] == ["one", "other"]


def test_the_page_and_the_api_say_when_the_list_is_approximate(site, cast, pages, monkeypatch):
    monkeypatch.setattr(misses_module, "MOST_VALUES", 2)
    run = site.run(site.pipeline(rule(site.lookup("k,v\na,b\n"))), "in\nx\ny\nz\nz\n")
    assert site.get(f"runs/{run['id']}/summary/")["approximate"]
    assert "approximate" in pages(cast.viewer).get(pages.url("ingestion:unmatched", run["id"])).text


def test_a_share_is_never_rounded_to_all_or_to_nothing():
    shown = [percent(share) for share in (0, 0.00001, 0.7, 0.99999, 1)]
    assert shown == ["0%", "<0.1%", "70%", "99.9%", "100%"]


def test_keys_that_are_bared_together_do_not_affect_their_neighbours():
    keys = ["a", "-5", "1.", "007", "x-", "5", " ", "Zürich-01", "1.05"]
    expected = ["a", "-5", "1", "7", "x", "5", "", "zurich1", "1.05"]
    assert all_bare(keys) == [bare(key) for key in keys] == expected


def test_misses_outlive_a_version_that_is_deleted_while_its_plan_is_kept(cast):
    site = LocalSite.of(cast.admin)
    lookup = site.lookup("k,v\nDisks,Store\n")
    run = site.run(site.pipeline(rule(lookup)), "in,n\nDisk,1\n")
    assert missed(site, run)[0]["suggestion"] == ["Disks"]
    site.version(lookup, "k,v\nOtter,Zoo\n")
    assert site.post(f"lookups/{lookup['id']}/prune/", {"before": 2})["deleted"] == [1]
    assert [(m["values"], m["suggestion"]) for m in missed(site, run)] == [(["Disk"], None)]
    refused(lambda: site.get(f"runs/{run['id']}/worksheet/"), "version_gone", status=[409])
    refused(lambda: site.get(f"runs/{run['id']}/rows/"), "version_gone")


@pytest.mark.parametrize(("hits", "shown"), [(2000, "66.7%"), (1, "&lt;0.1%")])
def test_a_match_rate_reads_the_same_everywhere(site, pages, cast, mailoutbox, hits, shown):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n")))
    for _ in range(2):
        run = site.run(pipeline, "in\n" + "a\n" * hits + "x\n" * (3000 - hits))
    assert f"{html.unescape(shown)} matched" in mailoutbox[-1].body
    for name, id in [
        ("ingestion:detail", run["id"]),
        ("ingestion:pipeline_runs", pipeline["id"]),
        ("rules:usage", pipeline["id"]),
    ]:
        text = pages(cast.viewer).get(pages.url(name, id)).text
        assert set(re.findall(r"(?:>|: )((?:&lt;)?[\d.]+%)<", text)) == {shown}, name


@pytest.mark.parametrize(
    "bill",
    [
        "in,team\ndisk,Data\nnet,\nqueue,Shop\n",
        '{"in": "disk", "team": "Data"}\n{"in": "net"}\n{"in": "queue", "team": "Shop"}\n',
    ],
)
def test_a_split_misses_only_the_records_that_end_up_nobodys(site, pages, cast, mailoutbox, bill):
    outputs = [{"field": "team", "column": "v"}, {"field": "pool", "column": "pool"}]
    shares = site.lookup("k,v,pool\nnet,Shop,Net\nnet,Data,Net\n", key=["k", "v"])
    pipeline = site.pipeline(rule(shares) | {"pick": "split", "output": outputs})
    run, viewer = site.run(pipeline, bill), pages(cast.viewer)
    assert (run["rules"][0]["matched"], run["rules"][0]["unmatched"]) == (1, 2)
    assert site.get(f"runs/{run['id']}/unmatched/")["results"] == []
    [mapped] = site.get(f"runs/{run['id']}/summary/")["mapped"]
    assert (mapped["field"], mapped["share"]) == ("team", 1)
    assert re.findall(r">([\d.]+%)<", viewer.get(pages.url("ingestion:list")).text) == ["100%"] * 2
    assert "1 row split" in mailoutbox[-1].body
    assert "Split 1 row, left 2 whole" in viewer.get(pages.url("ingestion:detail", run["id"])).text
    assert site.get(f"pipelines/{pipeline['id']}/match-rates/")["results"] == []

    run = site.run(pipeline, bill.replace("Shop", ""))
    [miss] = site.get(f"runs/{run['id']}/unmatched/")["results"]
    [row] = site.get(f"runs/{run['id']}/rows/", unmatched=0)["results"]
    assert (miss["values"], row["cells"]["in"]) == (["queue"], "queue")
    assert ">50%<" in viewer.get(pages.url("ingestion:list")).text


def test_the_worksheet_asks_for_the_map_before_the_shares(site):
    teams = rule(site.lookup("k,v\na,Shop\n"), default="Unmapped")
    shares = rule(site.lookup("k,v\nnet,Shop\n")) | {"name": "Shared", "pick": "split"}
    shares["match"] = [{"field": "service", "column": "k"}]
    run = site.run(site.pipeline(teams, shares), "in,service\nb,disk\nc,disk\n")
    assert site.get(f"runs/{run['id']}/unmatched/")["results"][0]["rule"] == "Shared"
    sheet = site.send("GET", f"runs/{run['id']}/worksheet/")
    assert [row["k"] for row in records(sheet)] == ["b", "c"]
