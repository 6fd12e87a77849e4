"""A fix whose version is held for review: its file runs again once that is approved."""

from enrichment.models import LookupVersion
from ingestion.models import Fix
from lookupsite.jobs.models import JobStatus
from lookupsite.jobs.queue import enqueue

WAITING = "The rows wait for review. The file runs again once they are approved."


def wait_for_review(fix: Fix, version: LookupVersion) -> None:
    lookup = version.lookup.locked()
    Fix.objects.filter(id=fix.id).update(status=JobStatus.DONE, error=WAITING, typed={})
    if lookup.active_id == version.id:  # it was approved a moment ago
        resume_fixes(version)


def resume_fixes(version: LookupVersion) -> None:
    for fix in Fix.objects.filter(version=version, error=WAITING):
        Fix.objects.filter(id=fix.id).update(status=JobStatus.QUEUED, error="")
        enqueue("runs.fix", fix.id, serial=version.lookup_id)
