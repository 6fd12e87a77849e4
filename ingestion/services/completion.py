"""The end of a run: its result is published in one transaction, or it fails with a reason."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

import msgspec
from django.utils import timezone

from ingestion.display import stem
from ingestion.models import Run, RunSummary, RunTotals
from ingestion.services import mail
from ingestion.services.arrivals import note_outcome
from ingestion.services.destinations import deliver
from ingestion.services.results import mapped_in, overall_match_rate, spec_of
from ingestion.services.runs import Choices, sources_of
from lookupsite.engine.names import counted
from lookupsite.engine.runner.reports import Report
from lookupsite.engine.runner.runner import Runner
from lookupsite.engine.runner.summary import Summary, ending, summarize, write_rejects
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.downloads import publish
from lookupsite.files.models import Download
from lookupsite.files.pieces import Piece, join
from lookupsite.jobs import queue
from lookupsite.jobs.attempts import Attempt, Superseded
from lookupsite.jobs.models import JobStatus
from lookupsite.metrics.counters import count_records
from rules.services.samples import learn, records_in, records_in_file, sample_of
from rules.services.usage import record_usage


@dataclass(frozen=True)
class ChunkFiles:
    """The files of one attempt at a chunk. No other attempt writes to them."""

    output: Piece
    rejects_key: str  # empty if the chunk had none

    @contextmanager
    def removed_if_late(self) -> Iterator[None]:
        """The run may have been cancelled, and its folder cleared, while these were written."""
        try:
            yield
        except Superseded:
            store.delete(*filter(None, (self.output.key, self.rejects_key)))
            raise


def update_run(run: Run, **fields: object) -> None:
    """Lock and change the run in a fenced transaction, which is undone if the run has ended."""
    if not Run.objects.unfinished().filter(id=run.id).update(**fields):
        raise Superseded
    for name, value in fields.items():
        setattr(run, name, value)


def complete_run(
    attempt: Attempt,
    run: Run,
    runner: Runner,
    reports: Sequence[Report],
    written: Sequence[ChunkFiles],
) -> None:
    extension = runner.spec.extension
    summary = summarize(runner.plan, runner.spec, reports)
    pieces = _result(run, ending(runner.spec, reports), written)
    rejects = _rejects(run, runner, reports, written) if summary.rows_rejected else None
    delivered_to = deliver(attempt, run, extension, pieces)
    name, title = stem(run.file_name), f"Run of {run.pipeline_name}"
    if summary.rows_rejected:
        title += f", less {counted(summary.rows_rejected, 'rejected row')}"
    with attempt.commit():
        update_run(
            run,
            status=JobStatus.DONE,
            finished_at=timezone.now(),
            output=publish(f"{name}-enriched{extension}", pieces, title),
            rejects=rejects and publish(f"{name}-rejects.csv", [rejects], title, listed=False),
            delivered_to=delivered_to,
            notices=summary.notices,
            part_rows=[[each.name or run.file_name, each.rows] for each in summary.parts],
            mapped=[[each.field, each.share] for each in mapped_in(summary)],
            mapped_by=(summary.total_weight and runner.plan.document.weight) or "",
            match_rate=overall_match_rate(summary, runner.plan.document),
            **_counts(summary),
        )
        if Run.objects.filter(id=run.id, keep=True).exists():
            results = [each.id for each in (run.output, run.rejects) if each]
            Download.objects.filter(id__in=results).update(keep=True)
        note_outcome(run)
        if summary.totals:  # apart, since most pages need only the summary
            RunTotals.objects.create(run=run, totals=msgspec.msgpack.encode(summary.totals))
            summary.totals = None
        RunSummary.objects.create(run=run, summary=msgspec.msgpack.encode(summary))
        if run.pipeline_id:
            record_usage(run.pipeline_id, summary.rows_in, summary.rules)
        mail.announce_result(run)
        queue.enqueue("runs.tidy", run.id)
    count_records("runs", summary.rows_in, ((r.matched, r.unmatched) for r in summary.rules))


def _result(run: Run, last: bytes, written: Sequence[ChunkFiles]) -> list[Piece]:
    pieces = [each.output for each in written]
    if last:
        with store.create(key := store.new_key(run.folder)) as file:
            pieces.append(Piece(key, file.write(last)))
    return join([piece for piece in pieces if piece.size] or pieces[:1], run.folder)


def _rejects(
    run: Run, runner: Runner, reports: Sequence[Report], written: Sequence[ChunkFiles]
) -> Piece:
    def open_piece(index: int) -> BinaryIO:
        key = written[index].rejects_key
        return store.source(key).open() if key else io.BytesIO()

    with store.create(key := store.new_key(run.folder)) as file:
        write_rejects(runner.spec, reports, open_piece, file)
        return Piece(key, file.tell())


def _counts(summary: Summary) -> dict[str, object]:
    return {
        "rows_in": summary.rows_in,
        "rows_added": summary.rows_added,
        "rows_out": summary.rows_out,
        "rows_dropped": summary.rows_dropped,
        "rows_rejected": summary.rows_rejected,
        "rules": msgspec.to_builtins(summary.rules),
    }


def fail_run(run_id: str, refusal: Refusal) -> None:
    queue.cancel(run_id)
    failure = {"status": JobStatus.FAILED, "error": refusal.message, "error_code": refusal.code}
    if Run.objects.unfinished().filter(id=run_id).update(finished_at=timezone.now(), **failure):
        note_outcome(run := Run.objects.get(id=run_id))
        if not (run.arrival and refusal.code == "changed"):  # its watch will run it again
            mail.announce_failure(run)
        queue.enqueue("runs.tidy", run_id)


def clean_up(run: Run) -> None:
    """Do what follows a run, and is kept out of the time that its user waits."""
    if run.status == JobStatus.DONE:
        results = filter(None, (run.output, run.rejects))
        store.delete_folder(run.folder, keep=[key for each in results for key, _ in each.pieces])
        run.chunks.all().delete()
    with suppress(Refusal):  # the run has said already that its file cannot be read
        _teach_pipeline(run)


def _teach_pipeline(run: Run) -> None:
    """A file that failed may be the wrong one, so it is only better than no sample at all."""
    if run.pipeline and run.input and (run.status == JobStatus.DONE or not sample_of(run.pipeline)):
        sources, options = sources_of(run), Choices.of(run).options
        if run.spec_data:
            spec = spec_of(run)
            learn(run.pipeline, records_in(sources[spec.filled[0]], spec.layout))
        else:
            learn(run.pipeline, records_in_file(sources[-1], options, run.snapshot.document))
