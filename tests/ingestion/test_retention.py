from datetime import timedelta

import pytest
from django.utils import timezone

from enrichment.models import Lookup
from enrichment.signals import answers, check_needed
from ingestion.models import Run
from ingestion.tasks import release_old_files
from lookupsite.files import store
from lookupsite.files.models import Download, StoredFile
from lookupsite.files.tasks import expire_results, remove_unused_files
from lookupsite.jobs.worker import in_process
from lookupsite.tenants.scope import all_tenants
from tests.support.site import refused, rule


@pytest.fixture
def pipeline(site):
    return site.pipeline(rule(site.lookup("k,v\na,b\n")))


def age(*runs):
    then = timezone.now() - timedelta(days=31)
    with all_tenants():
        Run.objects.filter(id__in=[run["id"] for run in runs]).update(finished_at=then)
        for files in (StoredFile, Download):
            files.objects.update(created_at=then)


def clean_up():
    with all_tenants():
        release_old_files()
        expire_results()
        remove_unused_files()


def test_an_old_run_keeps_its_counts_and_loses_its_files_but_the_latest_keeps_its_input(
    site, pipeline, cast, pages
):
    old, latest = site.run(pipeline, "in\na\n"), site.run(pipeline, "in\nz\n")
    age(old, latest)
    with in_process():
        clean_up()
    assert site.get(f"runs/{old['id']}/")["rows_out"] == 1
    assert list(store.backend().keys(f"{cast.tenant.pk}/runs")) == []
    for part in ("output", "input", "unmatched", "rows"):
        refused(lambda part=part: site.get(f"runs/{old['id']}/{part}/"), "30 days", status=(409,))
    for run in (old, latest):
        assert (
            "no longer kept"
            in pages(cast.editor).get(pages.url("ingestion:detail", run["id"])).text
        )
    assert site.finish(site.post(f"runs/{latest['id']}/rerun/"))["content"] == latest["content"]


def test_a_file_stays_while_a_later_run_of_it_is_under_way(site, pipeline):
    old = site.run(pipeline, "in\na\n")
    site.run(pipeline, "in\nz\n")
    age(old)
    with site.jobs_held():
        again = site.post(f"runs/{old['id']}/rerun/")
        clean_up()
    assert site.finish(again)["content"] == old["content"]


def test_a_lookup_is_needed_only_while_a_run_of_it_is_under_way(site, pipeline, scope):
    with site.jobs_held():
        site.upload("runs/", "in\na\n", pipeline=pipeline["id"])
        assert any(answers(check_needed, lookup=Lookup.objects.get()))
    assert not any(answers(check_needed, lookup=Lookup.objects.get()))


def test_deleting_a_run_takes_its_result_and_spares_a_run_of_the_same_file(site, pipeline, cast):
    run = site.run(pipeline, "in,n\na,1\na,1\na,1,2\n")
    again = site.finish(site.post(f"runs/{run['id']}/rerun/"))
    site.post(f"runs/{run['id']}/", method="DELETE")
    refused(lambda: site.get(f"runs/{run['id']}/"), status=(404,))
    assert list(store.backend().keys(f"{cast.tenant.pk}/runs/{run['id']}")) == []
    assert len(site.get("downloads/")["results"]) == 1
    assert site.finish(site.post(f"runs/{again['id']}/rerun/"))["content"] == run["content"]
