"""The jobs of a run that is shared out: one for each chunk, and the review of them all."""

from collections.abc import Sequence
from typing import Any

import msgspec
from django.db.models import Exists, F, Q

from ingestion.enriching.reports import Assignment, Report
from ingestion.enriching.review import review
from ingestion.models import Chunk, Run
from ingestion.work.completing import complete
from ingestion.work.task import Task, Written, recipe_of, unfinished_run, update_run
from lookupsite.files.pieces import Piece
from lookupsite.jobs.attempt import Attempt, Superseded
from lookupsite.jobs.queue import enqueue, enqueue_many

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
    report, written = Task.of(run).enrich(_assignment(chunk.assignment), job.progress)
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
        written = [Written(Piece(c.output_key, c.output_size), c.rejects_key) for c in chunks]
        complete(job, Task.of(run), reports, written)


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
