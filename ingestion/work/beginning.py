"""The first job of a run. It does a small file whole, and shares out a large one."""

import msgspec

from ingestion.actions.starting import Choices, input_of
from ingestion.enriching.recipes import make_recipe
from ingestion.enriching.reports import Assignment
from ingestion.enriching.review import review
from ingestion.models import Chunk, Run
from ingestion.work.chunks import queue_chunks
from ingestion.work.completing import complete
from ingestion.work.sharing import share_out
from ingestion.work.task import Task, unfinished_run, update_run
from lookupsite.jobs.attempt import Attempt
from lookupsite.jobs.models import Status
from lookupsite.limits import run_limits
from rules.plans import plan_of_text


def begin(job: Attempt) -> None:
    if (run := unfinished_run(job)) is None:
        return
    if run.chunk_count > 1:
        _resume(job, run)
    else:
        _plan(job, run)


def _plan(job: Attempt, run: Run) -> None:
    source, plan, choices = input_of(run).source(), plan_of_text(run.saved), Choices.of(run)
    recipe = make_recipe(
        source, choices.options, plan, run_limits(), choices.format or None, choices.raw
    )
    assignments = share_out(source, recipe)
    planned = {"recipe": msgspec.msgpack.encode(recipe), "chunk_count": len(assignments)}
    if len(assignments) == 1:
        with job.fenced():
            update_run(run, status=Status.RUNNING, **planned)
        _do_whole(job, Task(run, source, plan, recipe), assignments[0])
    else:
        with job.commit():
            update_run(run, status=Status.RUNNING, **planned)
            _queue(run, assignments)


def _do_whole(job: Attempt, task: Task, assignment: Assignment) -> None:
    while True:
        report, written = task.enrich(assignment, job.progress)
        if not (again := review(task.recipe, [assignment], [report])):
            with written.removed_if_late():
                return complete(job, task, [report], [written])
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
        update_run(run, status=Status.RUNNING)
        queue_chunks(run, list(run.chunks.filter(done=False).values_list("index", flat=True)))
