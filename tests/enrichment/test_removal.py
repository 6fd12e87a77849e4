import json
from datetime import timedelta

from django.utils import timezone

from enrichment.models import Lookup
from enrichment.services.storage import lookup_folder
from enrichment.tasks import purge_expired
from lookupsite.files import store
from lookupsite.jobs.worker import in_process
from lookupsite.tenants.scope import all_tenants
from tests.support.site import records, refused, rule


def remove(site, lookup):
    site.send("DELETE", f"lookups/{lookup['id']}/?confirm=true")


def purge_after(days):
    with all_tenants():
        Lookup.objects.removed().update(removed_at=timezone.now() - timedelta(days=days))
        purge_expired()


def test_removal_warns_then_pauses_and_restoring_resumes(site):
    lookup = site.lookup("k,v\na,b\n")
    pipeline, path = site.pipeline(rule(lookup)), f"lookups/{lookup['id']}/"
    warning = refused(lambda: site.send("DELETE", path), status=(409,))
    use = {"pipeline_id": pipeline["id"], "pipeline": pipeline["name"], "rule": "r"}
    assert json.loads(warning.text)["used_by"] == site.get(f"{path}used_by/")["results"] == [use]
    remove(site, lookup)
    refused(lambda: site.get(f"{path}versions/1/rows/"), status=(404,))
    refused(lambda: site.enrich(pipeline, {"in": "a"}), lookup["name"], status=(409,))
    assert [site.get("lookups/", removed=flag)["count"] for flag in (False, True)] == [0, 1]
    site.post(f"{path}restore/")
    assert site.enrich(pipeline, {"in": "a"})["out"] == "b"


def test_a_removed_lookup_gives_up_its_name(site):
    old = site.lookup("k\na\n", name="Codes")
    site.send("DELETE", f"lookups/{old['id']}/")
    site.lookup("k\nb\n", name="codes")
    refused(lambda: site.post(f"lookups/{old['id']}/restore/"), "name")
    assert site.post(f"lookups/{old['id']}/restore/", {"name": "Old codes"})["name"] == "Old codes"


def test_files_are_purged_after_thirty_days(site, scope):
    lookup = site.lookup("k,v\na,b\n")
    site.export(lookup)
    remove(site, lookup)
    folder = lookup_folder(Lookup.objects.get())
    for days, kept in ((29, True), (31, False)):
        with in_process():
            purge_after(days)
        assert (Lookup.objects.exists(), bool(list(store.backend().keys(folder)))) == (kept, kept)


def test_a_run_under_way_finishes_on_its_version(site):
    lookup = site.lookup("k,v\na,b\n")
    pipeline = site.pipeline(rule(lookup))
    with site.jobs_held():
        run = site.upload("runs/", "in,n\na,1\n", pipeline=pipeline["id"])
        remove(site, lookup)
        purge_after(31)
    assert records(site.finish(run)["content"])[0]["out"] == "b"
