"""The jobs of a run: it begins, its chunks are enriched, and it finishes."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

import msgspec
from django.db.models import Exists, F, Q
from django.utils import timezone

from ingestion.display import stem
from ingestion.models import Chunk, Findings, Run
from ingestion.services import mail
from ingestion.services.results import mapped_in, recipe_of
from ingestion.services.runs import Choices, input_of
from ingestion.services.watches import deliver
from lookupsite.common.limits import run_limits
from lookupsite.engine.formats.source import Source
from lookupsite.engine.names import counted
from lookupsite.engine.plan import Plan
from lookupsite.engine.runner.chunks import enrich_chunk, share_out
from lookupsite.engine.runner.reports import Assignment, Report
from lookupsite.engine.runner.review import Summary, ending, review, summarize, write_rejects
from lookupsite.engine.runner.specs import RunSpec, make_run_spec
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.downloads import publish
from lookupsite.files.pieces import Piece, join
from lookupsite.jobs import queue
from lookupsite.jobs.attempts import Attempt, Superseded
from lookupsite.jobs.models import UNFINISHED, JobStatus
from lookupsite.jobs.queue import enqueue, enqueue_many
from rules.services.plans import plan_of_text
from rules.services.samples import learn, records_in, records_in_file, sample_of
from rules.services.usage import record_usage

# What every job of a run starts from, and the enriching of one chunk.


_REJECTS_IN_MEMORY = 1 << 20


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


@dataclass(frozen=True)
class RunContext:
    run: Run
    source: Source
    plan: Plan
    recipe: RunSpec

    @classmethod
    def of(cls, run: Run) -> "RunContext":
        return cls(run, input_of(run).source(), plan_of_text(run.saved), recipe_of(run))

    def enrich(
        self, assignment: Assignment, on_progress: Callable[[float], None]
    ) -> tuple[Report, ChunkFiles]:
        key, rejects_key = store.new_key(self.run.folder), ""
        with tempfile.SpooledTemporaryFile(_REJECTS_IN_MEMORY) as rejects:
            with store.create(key, durable=False) as output:
                files = output, cast(BinaryIO, rejects)
                report = enrich_chunk(
                    self.source,
                    self.recipe,
                    self.plan,
                    assignment,
                    *files,
                    run_limits(),
                    on_progress,
                )
                size = output.tell()
            if rejects.tell():
                rejects.seek(0)
                with store.create(rejects_key := store.new_key(self.run.folder)) as kept:
                    shutil.copyfileobj(rejects, kept)
        return report, ChunkFiles(Piece(key, size), rejects_key)


def unfinished_run(job: Attempt) -> Run | None:
    runs = Run.objects.filter(id=job.subject, status__in=UNFINISHED)
    return runs.select_related("input", "starter").first()


def update_run(run: Run, **fields: object) -> None:
    """Lock and change the run in a fenced transaction, which is undone if the run has ended."""
    if not Run.objects.filter(id=run.id, status__in=UNFINISHED).update(**fields):
        raise Superseded
    for name, value in fields.items():
        setattr(run, name, value)


# The end of a run: its result is published in one transaction, or it fails with a reason.


def complete_run(
    job: Attempt, task: RunContext, reports: Sequence[Report], written: Sequence[ChunkFiles]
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
            status=JobStatus.DONE,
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


def fail_run(job: Attempt, refusal: Refusal) -> None:
    queue.cancel(job.subject)
    failed = Run.objects.filter(id=job.subject, status__in=UNFINISHED).update(
        status=JobStatus.FAILED,
        error=refusal.message,
        error_code=refusal.code,
        finished_at=timezone.now(),
    )
    if failed:
        mail.announce_failure(Run.objects.get(id=job.subject))
        queue.enqueue("runs.tidy", job.subject)


def _result(
    task: RunContext, reports: Sequence[Report], written: Sequence[ChunkFiles]
) -> list[Piece]:
    pieces = [each.output for each in written]
    if last := ending(task.recipe, reports):
        with store.create(key := store.new_key(task.run.folder)) as file:
            pieces.append(Piece(key, file.write(last)))
    return join([piece for piece in pieces if piece.size] or pieces[:1], task.run.folder)


def _rejects(run: Run, reports: Sequence[Report], written: Sequence[ChunkFiles]) -> Piece:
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


# The jobs of a run that is shared out: one for each chunk, and the review of them all.


_REPORTS_AT_ONCE = 32


def queue_chunks(run: Run, indexes: Sequence[int]) -> None:
    if indexes:
        enqueue_many("runs.chunk", run.id, [{"index": index} for index in indexes])
    else:
        _queue_review(run)


def do_chunk(job: Attempt) -> None:
    waiting = Chunk.objects.filter(run=job.subject, index=job.args["index"], done=False)
    if (run := unfinished_run(job)) is None or (chunk := waiting.first()) is None:
        return
    report, written = RunContext.of(run).enrich(_assignment(chunk.assignment), job.progress)
    with written.removed_if_late(), job.commit():
        won = waiting.filter(assignment=chunk.assignment).update(
            done=True,
            faulty=report.fault is not None,
            report=msgspec.msgpack.encode(report),
            output_key=written.output.key,
            output_size=written.output.size,
            rejects_key=written.rejects_key,
        )
        if won:
            update_run(run, chunks_done=F("chunks_done") + 1)  # finishers take turns from here
            if _worth_reviewing(run, chunk.index):
                _queue_review(run)


def review_chunks(job: Attempt) -> None:
    """Fail the run on a proved fault, have unproved chunks done again, or complete it."""
    if (run := unfinished_run(job)) is None:
        return
    chunks = list(run.chunks.defer("report"))
    assignments, reports = [_assignment(chunk.assignment) for chunk in chunks], Reports(chunks)
    again = review(recipe_of(run), assignments, reports)
    if not all(chunk.done for chunk in chunks):
        return
    if again:
        with job.commit():
            _redo(run, again)
    else:
        written = [ChunkFiles(Piece(c.output_key, c.output_size), c.rejects_key) for c in chunks]
        complete_run(job, RunContext.of(run), reports, written)


class Reports(Sequence[Any]):
    """The chunks' reports, or None where there is none yet. Only a few are in memory at once."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self.chunks = chunks
        self._loaded: dict[str, bytes | memoryview] = {}

    def __len__(self) -> int:
        return len(self.chunks)

    def __getitem__(self, index: Any) -> Any:
        chunk = self.chunks[index]
        if not chunk.done:
            return None
        if chunk.id not in self._loaded:
            ids = [near.id for near in self.chunks[chunk.index : chunk.index + _REPORTS_AT_ONCE]]
            self._loaded = dict(Chunk.objects.filter(id__in=ids).values_list("id", "report"))
        if chunk.id not in self._loaded:  # the run was cancelled meanwhile
            raise Superseded
        return msgspec.msgpack.decode(self._loaded[chunk.id], type=Report)


def _redo(run: Run, assignments: dict[int, Assignment]) -> None:
    update_run(run, chunks_done=run.chunk_count - len(assignments))
    for index, assignment in assignments.items():
        stored = msgspec.msgpack.encode(assignment)
        run.chunks.filter(index=index).update(assignment=stored, done=False, faulty=False)
    queue_chunks(run, list(assignments))


def _worth_reviewing(run: Run, index: int) -> bool:
    """Whether that chunk was the last, or may have proved a fault in itself or a later one."""
    faulty = Exists(Chunk.objects.filter(run=run, index__gte=index, faulty=True))
    return Run.objects.filter(Q(chunks_done=F("chunk_count")) | faulty, id=run.id).exists()


def _queue_review(run: Run) -> None:
    enqueue("runs.review", run.id, serial=run.id)


def _assignment(stored: bytes | memoryview) -> Assignment:
    return msgspec.msgpack.decode(stored, type=Assignment)


# The first job of a run. It does a small file whole, and shares out a large one.


def begin_run(job: Attempt) -> None:
    if (run := unfinished_run(job)) is None:
        return
    if run.chunk_count > 1:
        _resume(job, run)
    else:
        _plan(job, run)


def _plan(job: Attempt, run: Run) -> None:
    source, plan, choices = input_of(run).source(), plan_of_text(run.saved), Choices.of(run)
    recipe = make_run_spec(
        source, choices.options, plan, run_limits(), choices.format or None, choices.raw
    )
    assignments = share_out(source, recipe)
    planned = {"recipe": msgspec.msgpack.encode(recipe), "chunk_count": len(assignments)}
    if len(assignments) == 1:
        with job.fenced():
            update_run(run, status=JobStatus.RUNNING, **planned)
        _do_whole(job, RunContext(run, source, plan, recipe), assignments[0])
    else:
        with job.commit():
            update_run(run, status=JobStatus.RUNNING, **planned)
            _queue(run, assignments)


def _do_whole(job: Attempt, task: RunContext, assignment: Assignment) -> None:
    while True:
        report, written = task.enrich(assignment, job.progress)
        if not (again := review(task.recipe, [assignment], [report])):
            with written.removed_if_late():
                return complete_run(job, task, [report], [written])
        assignment = again[0]


def _queue(run: Run, assignments: list[Assignment]) -> None:
    chunks = (
        Chunk(run=run, index=index, assignment=msgspec.msgpack.encode(assignment))
        for index, assignment in enumerate(assignments)
    )
    Chunk.objects.bulk_create(chunks)
    queue_chunks(run, range(len(assignments)))


def _resume(job: Attempt, run: Run) -> None:
    with job.commit():
        update_run(run, status=JobStatus.RUNNING)
        queue_chunks(run, list(run.chunks.filter(done=False).values_list("index", flat=True)))


# What follows a run, and is kept out of the time that its user waits.


def clean_up_run(job: Attempt) -> None:
    runs = Run.objects.select_related("pipeline", "input", "output", "rejects")
    if (run := runs.filter(id=job.subject).first()) is None:
        return
    if run.status == JobStatus.DONE:
        results = filter(None, (run.output, run.rejects))
        store.delete_folder(run.folder, keep=[key for each in results for key, _ in each.pieces])
        run.chunks.all().delete()
    with suppress(Refusal):  # the run has said already that its file cannot be read
        _teach_pipeline(run)


def _teach_pipeline(run: Run) -> None:
    """A file that failed may be the wrong one, so it is only better than no sample at all."""
    if run.pipeline and run.input and (run.status == JobStatus.DONE or not sample_of(run.pipeline)):
        source, options = run.input.source(), Choices.of(run).options
        if run.recipe:
            learn(run.pipeline, records_in(source, recipe_of(run).layout))
        else:
            learn(run.pipeline, records_in_file(source, options, run.snapshot.document))
