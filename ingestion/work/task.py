"""What every job of a run starts from, and the enriching of one chunk."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, cast

import msgspec

from ingestion.actions.starting import input_of
from ingestion.enriching.chunks import enrich_chunk
from ingestion.enriching.recipes import Recipe
from ingestion.enriching.reports import Assignment, Report
from ingestion.models import Run
from lookupsite.files import store
from lookupsite.files.pieces import Piece
from lookupsite.jobs.attempt import Attempt, Superseded
from lookupsite.jobs.models import UNFINISHED
from lookupsite.limits import run_limits
from lookupsite.tabular.source import Source
from rules.engine.plan import Plan
from rules.plans import plan_of_text

_REJECTS_IN_MEMORY = 1 << 20


@dataclass(frozen=True)
class Written:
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
class Task:
    run: Run
    source: Source
    plan: Plan
    recipe: Recipe

    @classmethod
    def of(cls, run: Run) -> "Task":
        return cls(run, input_of(run).source(), plan_of_text(run.saved), recipe_of(run))

    def enrich(
        self, assignment: Assignment, on_progress: Callable[[float], None]
    ) -> tuple[Report, Written]:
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
        return report, Written(Piece(key, size), rejects_key)


def recipe_of(run: Run) -> Recipe:
    return msgspec.msgpack.decode(run.recipe, type=Recipe)


def unfinished_run(job: Attempt) -> Run | None:
    runs = Run.objects.filter(id=job.subject, status__in=UNFINISHED)
    return runs.select_related("input", "starter").first()


def update_run(run: Run, **fields: object) -> None:
    """Lock and change the run in a fenced transaction, which is undone if the run has ended."""
    if not Run.objects.filter(id=run.id, status__in=UNFINISHED).update(**fields):
        raise Superseded
    for name, value in fields.items():
        setattr(run, name, value)
