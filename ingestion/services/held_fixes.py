"""A fix whose version is held for review: its file runs again once that is approved."""

from django.db.models import QuerySet

from enrichment.models import LookupVersion
from ingestion.models import Fix, FixReview
from lookupsite.jobs.models import JobStatus
from lookupsite.jobs.queue import enqueue
from lookupsite.tenants.scope import current_name

_WAITING = "The rows wait for review. The file runs again once they are approved."


def wait_for_review(fix: Fix, version: LookupVersion) -> None:
    lookup = version.lookup.locked()
    Fix.objects.filter(id=fix.id).update(
        status=JobStatus.DONE, review=FixReview.WAITING, error=_WAITING
    )
    if lookup.active_id == version.id:  # it was approved a moment ago
        resume_fixes(version)
    elif not lookup.versions.filter(id=version.id).exists():  # or turned down
        _turn_down(Fix.objects.filter(id=fix.id), "a reviewer", "")


def resume_fixes(version: LookupVersion) -> None:
    for fix in _waiting_for(version):
        Fix.objects.filter(id=fix.id).update(status=JobStatus.QUEUED, review="", error="")
        enqueue("runs.fix", fix.id, serial=version.lookup_id)


def end_fixes(version: LookupVersion, comment: str) -> None:
    """What was typed is kept, so that the form can come back with it."""
    _turn_down(_waiting_for(version), current_name(), comment)


def _waiting_for(version: LookupVersion) -> QuerySet[Fix]:
    return Fix.objects.filter(version=version, review=FixReview.WAITING)


def _turn_down(fixes: QuerySet[Fix], reviewer: str, comment: str) -> None:
    error = f"The rows were turned down by {reviewer}. {comment}".strip()
    fixes.update(status=JobStatus.FAILED, review=FixReview.TURNED_DOWN, error=error)
