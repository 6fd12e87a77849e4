"""The end of a run: its result is published in one transaction, or it fails with a reason."""

import io
from collections.abc import Sequence
from typing import BinaryIO

import msgspec
from django.utils import timezone

from ingestion import mail
from ingestion.enriching.reports import Report
from ingestion.enriching.review import Summary, ending, summarize, write_rejects
from ingestion.insight.shares import mapped_in
from ingestion.models import Findings, Run
from ingestion.naming import stem
from ingestion.watching import deliver
from ingestion.work.task import Task, Written, update_run
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.downloads import publish
from lookupsite.files.pieces import Piece, join
from lookupsite.jobs import queue
from lookupsite.jobs.attempt import Attempt
from lookupsite.jobs.models import UNFINISHED, Status
from lookupsite.tabular.names import counted
from rules.usage import record_usage


def complete(
    job: Attempt, task: Task, reports: Sequence[Report], written: Sequence[Written]
) -> None:
    run, extension = task.run, task.recipe.extension
    summary = summarize(task.plan, task.recipe.layout, reports)
    pieces = _result(task, reports, written)
    rejects = _rejects(run, reports, written) if summary.rows_rejected else None
    delivered_to = deliver(run, extension, pieces)
    name, title = stem(run.file_name), f"Run of {run.pipeline_name}"
    if summary.rows_rejected:
        title += f", less {counted(summary.rows_rejected, 'rejected row')}"
    with job.commit():
        update_run(
            run,
            status=Status.DONE,
            finished_at=timezone.now(),
            output=publish(f"{name}-enriched{extension}", pieces, title),
            rejects=rejects and publish(f"{name}-rejects.csv", [rejects], title, listed=False),
            delivered_to=delivered_to,
            notices=summary.notices,
            mapped=[[each.field, each.share] for each in mapped_in(summary)],
            mapped_by=(summary.total_weight and task.plan.document.weight) or "",
            **_counts(summary),
        )
        Findings.objects.create(run=run, summary=msgspec.msgpack.encode(summary))
        if run.pipeline_id:
            record_usage(run.pipeline_id, summary.rows_in)
        mail.announce_result(run)
        queue.enqueue("runs.tidy", run.id)


def fail(job: Attempt, refusal: Refusal) -> None:
    queue.cancel(job.subject)
    failed = Run.objects.filter(id=job.subject, status__in=UNFINISHED).update(
        status=Status.FAILED,
        error=refusal.message,
        error_code=refusal.code,
        finished_at=timezone.now(),
    )
    if failed:
        mail.announce_failure(Run.objects.get(id=job.subject))
        queue.enqueue("runs.tidy", job.subject)


def _result(task: Task, reports: Sequence[Report], written: Sequence[Written]) -> list[Piece]:
    pieces = [each.output for each in written]
    if last := ending(task.recipe, reports):
        with store.create(key := store.new_key(task.run.folder)) as file:
            pieces.append(Piece(key, file.write(last)))
    return join([piece for piece in pieces if piece.size] or pieces[:1], task.run.folder)


def _rejects(run: Run, reports: Sequence[Report], written: Sequence[Written]) -> Piece:
    def open_piece(index: int) -> BinaryIO:
        key = written[index].rejects_key
        return store.source(key).open() if key else io.BytesIO()

    with store.create(key := store.new_key(run.folder)) as file:
        write_rejects(reports, open_piece, file)
        return Piece(key, file.tell())


def _counts(summary: Summary) -> dict[str, object]:
    matched = sum(rule.matched for rule in summary.rules)
    looked_up = matched + sum(rule.unmatched for rule in summary.rules)
    return {
        "rows_in": summary.rows_in,
        "rows_out": summary.rows_out,
        "rows_dropped": summary.rows_dropped,
        "rows_rejected": summary.rows_rejected,
        "match_rate": matched / looked_up if looked_up else None,
        "rules": msgspec.to_builtins(summary.rules),
    }
