"""The jobs of runs, fixes, impacts and watches."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, BinaryIO, cast

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from enrichment.models import VersionStatus as VersionStatus
from enrichment.services.versions import withdraw_version
from ingestion.display import stem
from ingestion.models import Chunk, Findings, Fix, Impact, Run, Watch
from ingestion.services import mail
from ingestion.services.impact import effect_of
from ingestion.services.results import mapped_in, recipe_of
from ingestion.services.runs import (
    Choices,
    input_of,
    input_today,
    reopen,
    rerun,
    start_run,
)
from ingestion.services.watches import deliver, new_objects, queue_check
from lookupsite.common.limits import run_limits
from lookupsite.engine.formats.source import Source
from lookupsite.engine.names import counted, quoted
from lookupsite.engine.plan import Plan
from lookupsite.engine.runner.chunks import enrich_chunk, share_out
from lookupsite.engine.runner.reports import Assignment, Report
from lookupsite.engine.runner.review import Summary, ending, review, summarize, write_rejects
from lookupsite.engine.runner.specs import RunSpec, make_run_spec
from lookupsite.errors import Conflict, Refusal
from lookupsite.files import store
from lookupsite.files.buckets import (
    bucket_file,
)
from lookupsite.files.downloads import publish
from lookupsite.files.models import StoredFile
from lookupsite.files.pieces import Piece, join
from lookupsite.jobs import queue
from lookupsite.jobs.attempts import Attempt, Superseded
from lookupsite.jobs.models import UNFINISHED, JobStatus
from lookupsite.jobs.queue import enqueue, enqueue_many
from lookupsite.jobs.registry import job, periodic
from lookupsite.mail.services import absolute_url, notify
from lookupsite.tenants.scope import acting, page_url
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


def unfinished_run(attempt: Attempt) -> Run | None:
    runs = Run.objects.filter(id=attempt.subject, status__in=UNFINISHED)
    return runs.select_related("input", "starter").first()


def update_run(run: Run, **fields: object) -> None:
    """Lock and change the run in a fenced transaction, which is undone if the run has ended."""
    if not Run.objects.filter(id=run.id, status__in=UNFINISHED).update(**fields):
        raise Superseded
    for name, value in fields.items():
        setattr(run, name, value)


# The end of a run: its result is published in one transaction, or it fails with a reason.


def complete_run(
    attempt: Attempt, task: RunContext, reports: Sequence[Report], written: Sequence[ChunkFiles]
) -> None:
    run, extension = task.run, task.recipe.extension
    summary = summarize(task.plan, task.recipe.layout, reports)
    pieces = _result(task, reports, written)
    rejects = _rejects(run, reports, written) if summary.rows_rejected else None
    delivered_to = deliver(run, extension, pieces)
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
            mapped=[[each.field, each.share] for each in mapped_in(summary)],
            mapped_by=(summary.total_weight and task.plan.document.weight) or "",
            **_counts(summary),
        )
        Findings.objects.create(run=run, summary=msgspec.msgpack.encode(summary))
        if run.pipeline_id:
            record_usage(run.pipeline_id, summary.rows_in)
        mail.announce_result(run)
        queue.enqueue("runs.tidy", run.id)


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


@job("runs.chunk")
def do_chunk(attempt: Attempt) -> None:
    waiting = Chunk.objects.filter(run=attempt.subject, index=attempt.args["index"], done=False)
    if (run := unfinished_run(attempt)) is None or (chunk := waiting.first()) is None:
        return
    report, written = RunContext.of(run).enrich(_assignment(chunk.assignment), attempt.progress)
    with written.removed_if_late(), attempt.commit():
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


@job("runs.review", priority=1)
def review_chunks(attempt: Attempt) -> None:
    """Fail the run on a proved fault, have unproved chunks done again, or complete it."""
    if (run := unfinished_run(attempt)) is None:
        return
    chunks = list(run.chunks.defer("report"))
    assignments, reports = [_assignment(chunk.assignment) for chunk in chunks], Reports(chunks)
    again = review(recipe_of(run), assignments, reports)
    if not all(chunk.done for chunk in chunks):
        return
    if again:
        with attempt.commit():
            _redo(run, again)
    else:
        written = [ChunkFiles(Piece(c.output_key, c.output_size), c.rejects_key) for c in chunks]
        complete_run(attempt, RunContext.of(run), reports, written)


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


@job("runs.begin")
def begin_run(attempt: Attempt) -> None:
    if (run := unfinished_run(attempt)) is None:
        return
    if run.chunk_count > 1:
        _resume(attempt, run)
    else:
        _plan(attempt, run)


def _plan(attempt: Attempt, run: Run) -> None:
    source, plan, choices = input_of(run).source(), plan_of_text(run.saved), Choices.of(run)
    recipe = make_run_spec(
        source, choices.options, plan, run_limits(), choices.format or None, choices.raw
    )
    assignments = share_out(source, recipe)
    planned = {"recipe": msgspec.msgpack.encode(recipe), "chunk_count": len(assignments)}
    if len(assignments) == 1:
        with attempt.fenced():
            update_run(run, status=JobStatus.RUNNING, **planned)
        _do_whole(attempt, RunContext(run, source, plan, recipe), assignments[0])
    else:
        with attempt.commit():
            update_run(run, status=JobStatus.RUNNING, **planned)
            _queue(run, assignments)


def _do_whole(attempt: Attempt, task: RunContext, assignment: Assignment) -> None:
    while True:
        report, written = task.enrich(assignment, attempt.progress)
        if not (again := review(task.recipe, [assignment], [report])):
            with written.removed_if_late():
                return complete_run(attempt, task, [report], [written])
        assignment = again[0]


def _queue(run: Run, assignments: list[Assignment]) -> None:
    chunks = (
        Chunk(run=run, index=index, assignment=msgspec.msgpack.encode(assignment))
        for index, assignment in enumerate(assignments)
    )
    Chunk.objects.bulk_create(chunks)
    queue_chunks(run, range(len(assignments)))


def _resume(attempt: Attempt, run: Run) -> None:
    with attempt.commit():
        update_run(run, status=JobStatus.RUNNING)
        queue_chunks(run, list(run.chunks.filter(done=False).values_list("index", flat=True)))


# What follows a run, and is kept out of the time that its user waits.


@job("runs.tidy", priority=-1)
def clean_up_run(attempt: Attempt) -> None:
    runs = Run.objects.select_related("pipeline", "input", "output", "rejects")
    if (run := runs.filter(id=attempt.subject).first()) is None:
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


@begin_run.on_failure
@do_chunk.on_failure
@review_chunks.on_failure
def fail_run(attempt: Attempt, refusal: Refusal) -> None:
    queue.cancel(attempt.subject)
    failed = Run.objects.filter(id=attempt.subject, status__in=UNFINISHED).update(
        status=JobStatus.FAILED,
        error=refusal.message,
        error_code=refusal.code,
        finished_at=timezone.now(),
    )
    if failed:
        mail.announce_failure(Run.objects.get(id=attempt.subject))
        queue.enqueue("runs.tidy", attempt.subject)


@begin_run.on_retry
@do_chunk.on_retry
@review_chunks.on_retry
def reopen_run(attempt: Attempt) -> None:
    """The operator has revived the run's own jobs."""
    reopen(attempt.subject)


@periodic("runs.expire", seconds=3600)
def release_old_files() -> None:
    """A pipeline's latest finished run keeps its input, since held versions are tried on it."""
    later = Run.objects.filter(
        pipeline=OuterRef("pipeline"), status=JobStatus.DONE, created_at__gt=OuterRef("created_at")
    )
    latest = Q(status=JobStatus.DONE, pipeline__isnull=False) & ~Exists(later)
    replaying = Exists(Impact.objects.filter(run=OuterRef("id"), status__in=UNFINISHED))
    limit = timezone.now() - timedelta(days=settings.RESULT_DAYS)
    old = Run.objects.filter(~latest, ~replaying, finished_at__lt=limit, input__isnull=False)
    for run in list(old.select_related("tenant").only("tenant")):
        with acting(run.tenant), transaction.atomic():
            if old.filter(id=run.id).update(input=None):  # unless it has just been retried
                run.chunks.all().delete()
                Findings.objects.filter(run=run).delete()
                store.delete_later(run.folder)


# Fixes and impacts.


@job("runs.fix")
def run_again(attempt: Attempt) -> None:
    if (fix := Fix.objects.filter(id=attempt.subject).first()) is None:
        return
    if fix.version is None or fix.version.status not in (
        VersionStatus.ACTIVE,
        VersionStatus.PREVIOUS,
    ):
        cause = fix.version.error if fix.version else "Their version was discarded."
        raise Refusal(f"The rows were not saved. {cause}")
    file = input_today(fix.run)
    with attempt.commit():
        again = rerun(fix.run, file=file)
        Fix.objects.filter(id=fix.id).update(status=JobStatus.DONE, rerun=again, typed={})


@run_again.on_failure
def fail_fix(attempt: Attempt, refusal: Refusal) -> None:
    Fix.objects.filter(id=attempt.subject).update(status=JobStatus.FAILED, error=refusal.message)
    # The fix holds the message and what was typed, so a version that failed has no more to tell.
    spoilt = Fix.objects.filter(id=attempt.subject, version__status=VersionStatus.FAILED).first()
    if spoilt and spoilt.version:
        withdraw_version(spoilt.version)


@job("runs.impact")
def measure_impact(attempt: Attempt) -> None:
    this = Impact.objects.filter(id=attempt.subject)
    if (impact := this.first()) is None:
        return
    with attempt.fenced():
        this.update(status=JobStatus.RUNNING)
    effect = effect_of(impact, attempt.progress)
    with attempt.commit():
        this.update(status=JobStatus.DONE, effect=msgspec.to_builtins(effect))


@measure_impact.on_failure
def fail_impact(attempt: Attempt, refusal: Refusal) -> None:
    Impact.objects.filter(id=attempt.subject).update(status=JobStatus.FAILED, error=refusal.message)


# Watches.

MOST_AT_ONCE = 50  # unfinished runs of one watch; other objects wait for a later check


@periodic("watches.queue_checks", seconds=settings.WATCH_SECONDS)
def check_watches() -> None:
    for watch in Watch.objects.select_related("tenant"):
        with acting(watch.tenant):
            queue_check(watch)


@job("watches.check")
def check_watch(attempt: Attempt) -> None:
    watch = Watch.objects.select_related("pipeline", "tenant").filter(id=attempt.subject).first()
    if watch is None or watch.pipeline.paused:
        return
    room = MOST_AT_ONCE - Run.objects.filter(arrival__watch=watch, status__in=UNFINISHED).count()
    first_fault = None
    for found in new_objects(watch):
        if room <= 0:
            break
        try:
            _start(attempt, watch, bucket_file(found.address))
            room -= 1
        except Refusal as refusal:  # one bad object must not hold up the others
            first_fault = first_fault or refusal
    if first_fault:
        raise first_fault
    Watch.objects.filter(id=watch.id).update(checked_at=timezone.now(), error="")


@check_watch.on_failure
def fail_check(attempt: Attempt, refusal: Refusal) -> None:
    """The owner hears of a fault once, and not at every check."""
    watch = Watch.objects.filter(id=attempt.subject).first()
    if watch is None or isinstance(refusal, Conflict):  # the pipeline has just been paused
        return
    Watch.objects.filter(id=watch.id).update(checked_at=timezone.now(), error=refusal.message)
    if not watch.error:
        pipeline = watch.pipeline
        notify(
            [*pipeline.document.notify, *([watch.owner.email] if watch.owner else [])],
            f"{pipeline.name} cannot read its folder",
            [f"{quoted(pipeline.name, 200)} could not check {watch.source}.", refusal.message],
            button=("Open the pipeline", absolute_url(page_url("rules:detail", pipeline.id))),
        )


def _start(attempt: Attempt, watch: Watch, file: StoredFile) -> None:
    with acting(watch.tenant, name="Bucket watch"), attempt.fenced():
        arrival, is_new = watch.arrivals.get_or_create(address=file.address, etag=file.etag)
        if is_new:
            start_run(watch.pipeline, file, Choices(format=watch.format), arrival=arrival)
