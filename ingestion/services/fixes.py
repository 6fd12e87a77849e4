"""Saving rows for a run's misses as a new version, and running the file again on it."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction

from enrichment.services.edits import edit_rows
from ingestion.models import Fix
from ingestion.services.runs import input_of, pipeline_of
from ingestion.services.worksheets import Worksheet
from lookupsite.engine.names import counted
from lookupsite.engine.tables.specs import Cells
from lookupsite.errors import Refusal
from lookupsite.jobs.queue import enqueue


def fix_and_rerun(
    sheet: Worksheet, rows: Iterable[Cells], typed: dict[str, Any] | None = None
) -> Fix:
    run, lookup = sheet.analysis.run, sheet.version.lookup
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
