"""Saving rows for a run's misses as a new version, and running the file again on it."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction

from enrichment.models import VersionStatus as VersionStatus
from enrichment.services.edits import edit_rows
from enrichment.services.versions import withdraw_version
from ingestion.models import Fix
from ingestion.services.runs import input_of, input_today, pipeline_of, rerun
from ingestion.services.worksheets import Worksheet
from lookupsite.engine.names import counted
from lookupsite.engine.tables.specs import Cells
from lookupsite.errors import Refusal
from lookupsite.jobs.attempts import Attempt
from lookupsite.jobs.models import JobStatus
from lookupsite.jobs.queue import enqueue


def fix_and_rerun(
    sheet: Worksheet, rows: Iterable[Cells], typed: dict[str, Any] | None = None
) -> Fix:
    run, lookup = sheet.gaps.run, sheet.version.lookup
    pipeline_of(run).refuse_if_paused()
    input_of(run)
    sheet.check_takes_rows()
    if not len(changes := sheet.changes(rows)):
        raise Refusal("There is nothing to save. Fill in at least one row.", "nothing")
    with transaction.atomic():
        description = f"Mapped {counted(len(changes), 'value')} that {run.file_name} missed"
        fix = Fix.objects.create(
            run=run,
            position=sheet.position,
            version=edit_rows(lookup, changes, description),
            rows=len(changes),
            typed=typed or {},
        )
        enqueue("runs.fix", fix.id, serial=lookup.id)  # so it waits until the version is built
    return fix


def run_again(job: Attempt) -> None:
    if (fix := Fix.objects.filter(id=job.subject).first()) is None:
        return
    if fix.version is None or fix.version.status not in (
        VersionStatus.ACTIVE,
        VersionStatus.PREVIOUS,
    ):
        cause = fix.version.error if fix.version else "Their version was discarded."
        raise Refusal(f"The rows were not saved. {cause}")
    file = input_today(fix.run)
    with job.commit():
        again = rerun(fix.run, file=file)
        Fix.objects.filter(id=fix.id).update(status=JobStatus.DONE, rerun=again, typed={})


def fail(job: Attempt, refusal: Refusal) -> None:
    Fix.objects.filter(id=job.subject).update(status=JobStatus.FAILED, error=refusal.message)
    # The fix holds the message and what was typed, so a version that failed has no more to tell.
    spoilt = Fix.objects.filter(id=job.subject, version__status=VersionStatus.FAILED).first()
    if spoilt and spoilt.version:
        withdraw_version(spoilt.version)
