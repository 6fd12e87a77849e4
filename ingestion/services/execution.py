"""Executing a run on the workers. A small file takes one job; a large one, a job for each chunk."""

import shutil
import tempfile
from collections.abc import Sequence
from functools import partial
from typing import Any, BinaryIO, cast

import msgspec
from django.conf import settings
from django.db.models import Exists, F, Q

from ingestion.models import Chunk, Run
from ingestion.services.completion import ChunkFiles, complete_run, update_run
from ingestion.services.results import spec_of
from ingestion.services.runs import Choices, find_run_parts, sources_of
from lookupsite.common.limits import run_limits
from lookupsite.engine.runner.reports import Assignment, Report
from lookupsite.engine.runner.review import review
from lookupsite.engine.runner.runner import Runner
from lookupsite.engine.runner.specs import make_run_spec
from lookupsite.files import store
from lookupsite.files.pieces import Piece
from lookupsite.jobs.attempts import Attempt, Superseded
from lookupsite.jobs.models import JobStatus
from lookupsite.jobs.queue import enqueue, enqueue_many
from rules.services.plans import plan_of_text

_REJECTS_IN_MEMORY = 1 << 20
_REPORTS_AT_ONCE = 32


def begin(attempt: Attempt, run: Run) -> None:
    """Decide how to read the input, and then do it whole or queue its chunks."""
    if run.chunk_count > 1:  # a retry
        with attempt.commit():
            update_run(run, status=JobStatus.RUNNING)
            _queue(run, list(run.chunks.filter(done=False).values_list("index", flat=True)))
        return
    found = find_run_parts(run, attempt.progress)
    sources, plan, choices = sources_of(run), plan_of_text(run.saved).at(run.now), Choices.of(run)
    spec = make_run_spec(
        sources,
        choices.options,
        plan,
        run_limits(),
        choices.format,
        choices.raw,
        choices.compression,
        found.row_counts,
        found.notices,
    )
    runner = Runner(sources, spec, plan, run_limits())
    chunks = runner.chunks(settings.CHUNK_BYTES, settings.WORKERS)
    planned = {
        "spec_data": msgspec.msgpack.encode(spec),
        "chunk_count": len(chunks),
        "pass_count": runner.pass_count,
        "file_set_data": run.file_set_data,
        "unpacked": run.unpacked,
    }
    if len(chunks) == 1:
        with attempt.fenced():
            update_run(run, status=JobStatus.RUNNING, **planned)
        reports, written = runner.run(chunks, partial(_enrich, attempt, run, runner))
        with written[0].removed_if_late():
            complete_run(attempt, run, runner, reports, written)
    else:
        with attempt.commit():
            update_run(run, status=JobStatus.RUNNING, **planned)
            Chunk.objects.bulk_create(
                Chunk(run=run, index=index, assignment=msgspec.msgpack.encode(chunk))
                for index, chunk in enumerate(chunks)
            )
            _queue(run, range(len(chunks)))


def do_chunk(attempt: Attempt, run: Run, index: int) -> None:
    waiting = run.chunks.filter(index=index, done=False)
    if (chunk := waiting.first()) is None:
        return
    report, written = _enrich(attempt, run, _runner(run), _assignment(chunk))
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
                enqueue("runs.review", run.id, serial=run.serial)


def review_chunks(attempt: Attempt, run: Run) -> None:
    """Fail the run on a certain fault, redo the chunks that guessed wrongly, or complete it."""
    chunks = list(run.chunks.defer("report"))
    # A report with totals may hold a million groups.
    reports = Reports(chunks, 1 if run.snapshot.document.totals else _REPORTS_AT_ONCE)
    again = review(spec_of(run), list(map(_assignment, chunks)), reports)
    if again:
        with attempt.commit():
            _redo(run, again)
    elif all(chunk.done for chunk in chunks):
        written = [ChunkFiles(Piece(c.output_key, c.output_size), c.rejects_key) for c in chunks]
        complete_run(attempt, run, _runner(run), reports, written)


class Reports(Sequence[Any]):
    """The chunks' reports, or None where there is none yet. Only a few are in memory at once."""

    def __init__(self, chunks: Sequence[Chunk], at_once: int) -> None:
        self.chunks, self._at_once = chunks, at_once
        self._loaded: dict[str, bytes | memoryview] = {}

    def __len__(self) -> int:
        return len(self.chunks)

    def __getitem__(self, index: Any) -> Any:
        chunk = self.chunks[index]
        if not chunk.done:
            return None
        if chunk.id not in self._loaded:
            ids = [near.id for near in self.chunks[chunk.index : chunk.index + self._at_once]]
            self._loaded.clear()
            unsorted = Chunk.objects.filter(id__in=ids).order_by()  # sorting would copy them
            self._loaded = dict(unsorted.values_list("id", "report"))
        if chunk.id not in self._loaded:  # the run was cancelled meanwhile
            raise Superseded
        return msgspec.msgpack.decode(self._loaded[chunk.id], type=Report)


def _redo(run: Run, assignments: dict[int, Assignment]) -> None:
    passes = max(len(each.spend) for each in assignments.values())
    update_run(run, chunks_done=run.chunk_count - len(assignments), passes_done=passes)
    for index, assignment in assignments.items():
        stored = msgspec.msgpack.encode(assignment)
        run.chunks.filter(index=index).update(assignment=stored, done=False, faulty=False)
    _queue(run, list(assignments))


def _worth_reviewing(run: Run, index: int) -> bool:
    """Whether that chunk was the last, or may have confirmed a fault in itself or a later one."""
    faulty = Exists(Chunk.objects.filter(run=run, index__gte=index, faulty=True))
    return Run.objects.filter(Q(chunks_done=F("chunk_count")) | faulty, id=run.id).exists()


def _runner(run: Run) -> Runner:
    return Runner(sources_of(run), spec_of(run), plan_of_text(run.saved).at(run.now), run_limits())


def _enrich(
    attempt: Attempt, run: Run, runner: Runner, chunk: Assignment
) -> tuple[Report, ChunkFiles]:
    key, rejects_key = store.new_key(run.folder), ""
    with tempfile.SpooledTemporaryFile(_REJECTS_IN_MEMORY) as rejects:
        with store.create(key, is_result=True) as output:
            report = runner.enrich_chunk(chunk, output, cast(BinaryIO, rejects), attempt.progress)
            size = output.tell()
        if rejects.tell():
            rejects.seek(0)
            with store.create(rejects_key := store.new_key(run.folder)) as kept:
                shutil.copyfileobj(rejects, kept)
    return report, ChunkFiles(Piece(key, size), rejects_key)


def _queue(run: Run, indexes: Sequence[int]) -> None:
    """With no chunk left to do, the review is next."""
    if indexes:
        enqueue_many(
            "runs.chunk", run.id, [{"index": index} for index in indexes], size=run.file_size
        )
    else:
        enqueue("runs.review", run.id, serial=run.serial)


def _assignment(chunk: Chunk) -> Assignment:
    return msgspec.msgpack.decode(chunk.assignment, type=Assignment)
