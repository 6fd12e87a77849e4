"""What a finished run found."""

from dataclasses import replace

import msgspec
from django.conf import settings

from ingestion.enriching.review import Summary
from ingestion.models import Findings, Run
from lookupsite.errors import Conflict
from lookupsite.files.models import Download
from lookupsite.jobs.models import Status
from lookupsite.limits import run_limits
from lookupsite.tabular.options import FileOptions
from lookupsite.tabular.reading import preview_file

_REJECTS = FileOptions(encoding="utf-8", delimiter=",", header=True, skip_rows=0, skip_footer=0)


def summary_of(run: Run) -> Summary:
    check_done(run)
    if (findings := Findings.objects.filter(run=run).first()) is None:
        kept = f"This run's details were kept for {settings.RESULT_DAYS} days, and are gone."
        raise Conflict(f"{kept} Run the file again.", "expired")
    return msgspec.msgpack.decode(findings.summary, type=Summary)


def check_done(run: Run) -> None:
    if run.status != Status.DONE:
        mend = "Wait until it is done." if run.unfinished else "Run its file again."
        raise Conflict(f"This run has no result, as its status is {run.status}. {mend}", "not_done")


def result_of(run: Run) -> Download:
    check_done(run)
    if run.output is None:
        raise Conflict("This run's result has been deleted. Run its file again.", "expired")
    return run.output


def first_rejects(run: Run, count: int = 100) -> list[list[str]]:
    """The line, the reason and the text of each."""
    if run.rejects is None or not run.rejects.available:
        return []
    # A rejected row is one cell here, and may be as long as a record.
    limits = replace(run_limits(), cell_bytes=2 * run_limits().record_bytes)
    _, rows = preview_file(run.rejects.source(), _REJECTS, limits, count)
    columns = (cells.to_pylist() for cells in rows.cells.values())
    return [list(row) for row in zip(*columns, strict=True)]


def has_findings(run: Run) -> bool:
    return run.status == Status.DONE and run.input_id is not None  # they are cleared away together
