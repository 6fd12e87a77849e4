"""`{now: true}` in a match."""

from datetime import UTC, datetime, timedelta

import pytest

from ingestion.models import Run
from lookupsite.engine import plan
from rules.forms.rule_types import rule_draft, rule_of
from rules.services.validation import read_rule
from tests.support.site import records, refused, rule

NOW = {"now": True, "column": "since", "end_column": "until", "op": "range"}


@pytest.fixture
def timed(site):
    table = "k,since,until,v\nold,2001-01-01,2002-01-01,gone\nnew,2003-01-01,2200-01-01,live\n"
    step = rule(site.lookup(table + "open,2003-01-01,,always\n"))
    return step | {"match": [*step["match"], NOW]}


def test_an_indicator_expires(site, timed):
    site.gives(timed, {"old": None, "new": "live", "open": "always"})


def test_a_kept_plan_follows_the_clock(site, timed, monkeypatch):
    pipeline = site.pipeline(timed)
    assert site.enrich(pipeline, {"in": "new"})["out"] == "live"

    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=100_000)

    monkeypatch.setattr(plan, "datetime", Later)
    assert not site.enrich(pipeline, {"in": "new"}).get("out")
    explained = site.post(f"pipelines/{pipeline['id']}/explain/", {"in": "new"})
    assert explained["rules"][0]["outcome"] == "unmatched"


def test_a_run_uses_the_time_of_its_creation(site, timed, scope):
    pipeline = site.pipeline(timed)
    with site.jobs_held():
        run = site.upload("runs/", "in\nold\nnew\n", pipeline=pipeline["id"])
        Run.objects.update(created_at=datetime(2001, 6, 1, tzinfo=UTC))
    assert [row["out"] for row in records(site.finish(run)["content"])] == ["gone", ""]
    assert "new" in str(site.get(f"runs/{run['id']}/unmatched/"))


def test_now_stands_alone_and_needs_dates(site, timed):
    refused(lambda: site.pipeline(timed | {"match": [NOW | {"field": "in"}]}), "either")
    refused(lambda: site.pipeline(timed | {"match": [{"now": True, "column": "v"}]}), "dates")


def test_the_rule_form_keeps_it(site, timed, pages, cast):
    assert rule_of(rule_draft(read_rule(timed))).match[1].now
    page = pages(cast.editor).get(pages.url("rules:detail", site.pipeline(timed)["id"]))
    assert "the current time" in page.text
