"""A fix whose version is held for review: its file runs again once that is approved."""

from django.db.models import QuerySet

from enrichment.models import LookupVersion
from ingestion.models import Fix
from lookupsite.jobs.models import JobStatus
from lookupsite.jobs.queue import enqueue
from lookupsite.tenants.scope import current_name

WAITING = "The rows wait for review. The file runs again once they are approved."


def wait_for_review(fix: Fix, version: LookupVersion) -> None:
    lookup = version.lookup.locked()
    Fix.objects.filter(id=fix.id).update(status=JobStatus.DONE, error=WAITING)
    if lookup.active_id == version.id:  # it was approved a moment ago
        resume_fixes(version)
    elif not lookup.versions.filter(id=version.id).exists():  # or turned down
        _fail(Fix.objects.filter(id=fix.id), "A reviewer turned them down.")


def resume_fixes(version: LookupVersion) -> None:
    for fix in Fix.objects.filter(version=version, error=WAITING):
        Fix.objects.filter(id=fix.id).update(status=JobStatus.QUEUED, error="")
        enqueue("runs.fix", fix.id, serial=version.lookup_id)


def end_fixes(version: LookupVersion, comment: str) -> None:
    """What was typed is kept, so that the form can come back with it."""
    waiting = Fix.objects.filter(version=version, error=WAITING)
    _fail(waiting, f"{current_name()} turned them down. {comment}")


def _fail(fixes: QuerySet[Fix], cause: str) -> None:
    fixes.update(status=JobStatus.FAILED, error=f"The rows were not saved. {cause}".strip())
