"""Cutting a file into chunks, and enriching one."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, nullcontext
from functools import cache, partial
from typing import Any, BinaryIO

import msgspec
import numpy as np
from django.conf import settings
from msgspec.structs import replace

from lookupsite.engine.columns.column import TEXT
from lookupsite.engine.documents.document import DropRule
from lookupsite.engine.formats.blocks import Block, Shape, ShapeSurvey
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.parquet.reader import row_group_sizes
from lookupsite.engine.formats.reader import first_block, read_blocks
from lookupsite.engine.formats.registry import writer_for
from lookupsite.engine.formats.source import Cursor, Source, read_ahead, write_behind
from lookupsite.engine.formats.window import is_seekable
from lookupsite.engine.formats.writers import Target, Writer, needs_bom
from lookupsite.engine.limits import Limits, LineFault
from lookupsite.engine.plan import Outcome, Plan, enrich_part, inference_for
from lookupsite.engine.runner.misses import Misses
from lookupsite.engine.runner.reports import Assignment, Fault, Report
from lookupsite.engine.runner.specs import RunSpec, rehearse
from lookupsite.engine.steps.base import Counts
from lookupsite.errors import Refusal

# Cutting a file into chunks.


def is_stream(layout: Layout) -> bool:
    """Whether the file can be read only from its start."""
    return not is_seekable(layout) or layout.format == "xlsx" or bool(layout.records)


def plan_chunks(source: Source, recipe: RunSpec, chunk_bytes: int) -> list[Assignment]:
    """Chunks of about that size. A stream, or a result with one writer, is one chunk."""
    layout = recipe.layout
    # Nothing shows where a JSON array's record starts, short of reading up to it.
    is_splittable = not is_stream(layout) and layout.format != "json"
    if not is_splittable or recipe.needs_survey or recipe.format == "xlsx":
        starts = [layout.start]
    elif layout.format == "parquet":
        starts = _first_row_groups(source, chunk_bytes)
    else:
        size = (source.size if layout.end is None else layout.end) - layout.start
        count = max(1, -(-size // chunk_bytes))
        starts = [layout.start + size * number // count for number in range(count)]
    stops = [*starts[1:], None]
    exact = layout.format == "parquet"
    return [
        Assignment(start, stop, number == 0, exact or number == 0, layout.encoding)
        for number, (start, stop) in enumerate(zip(starts, stops, strict=True))
    ]


def _first_row_groups(source: Source, chunk_bytes: int) -> list[int]:
    sizes = np.array(row_group_sizes(source) or [0])
    chunk_of_group = (sizes.cumsum() - sizes) // chunk_bytes
    return list(np.unique(chunk_of_group, return_index=True)[1].tolist())


# How large a run's chunks are: large at first, since each costs a job, and small at the end, so
# that the workers finish together.


SMALLEST_CHUNK = 8 << 20  # below it, sharing the work costs more than it saves


def share_out(source: Source, recipe: RunSpec) -> list[Assignment]:
    parts = plan_chunks(source, recipe, min(SMALLEST_CHUNK, settings.CHUNK_BYTES))
    if len(parts) == 1:
        return parts
    most = len(parts) // len(plan_chunks(source, recipe, settings.CHUNK_BYTES))
    spans = tapering(len(parts), most, settings.WORKERS)
    return [replace(parts[span[0]], stop=parts[span[-1]].stop) for span in spans]


def tapering(parts: int, most: int, workers: int) -> Iterator[range]:
    """Each span takes two thirds of one worker's share of what is left, up to `most` parts."""
    start = 0
    while start < parts:
        size = min(max(most, 1), math.ceil((parts - start) / (1.5 * workers)))
        yield range(start, start + size)
        start += size


# Putting one chunk of a file through a plan.


_WORTH_THREADS = 1 << 20


def enrich_chunk(
    source: Source,
    recipe: RunSpec,
    plan: Plan,
    assignment: Assignment,
    output: BinaryIO,
    rejects: BinaryIO,
    limits: Limits,
    on_progress: Callable[[float], object] = float,
) -> Report:
    """A fault in the data is reported, not raised: the chunk may have started wrongly."""
    work = _Work(source, recipe, plan, assignment, limits, on_progress)
    report = work.report
    try:
        work.run(output, rejects)
    except LineFault as fault:
        report.fault = Fault(fault.problem, fault.code, {}, fault.line)
    except Refusal as refusal:
        report.fault = Fault(refusal.message, refusal.code, refusal.details)
    cursor = work.cursor
    report.start = assignment.start if cursor.start is None else cursor.start
    report.end, report.lines, report.encoding = cursor.position, cursor.lines, cursor.encoding
    report.notes = cursor.notes
    return report


class _Work:
    def __init__(
        self,
        source: Source,
        recipe: RunSpec,
        plan: Plan,
        assignment: Assignment,
        limits: Limits,
        on_progress: Callable[[float], object],
    ) -> None:
        self.source, self.recipe, self.plan, self.limits = source, recipe, plan, limits
        self.assignment, self._on_progress = assignment, on_progress
        self.layout = replace(recipe.layout, encoding=assignment.encoding)
        head = cache(partial(first_block, source, self.layout, limits))
        self.spellings = inference_for(plan, head, self.layout, assignment.readings)
        self.cursor = self._new_cursor()
        self.report = Report(
            has_bom=needs_bom(self.layout, assignment.encoding),
            readings=self.spellings.readings,
            rules=[Counts(rule.name) for rule in plan.document.rules],
        )
        # Alone with a large text file, one process can use more cores than one.
        is_whole = assignment.is_first and assignment.stop is None
        is_text = self.layout.format not in ("parquet", "xlsx")
        self._has_threads = is_whole and is_text and source.size > _WORTH_THREADS

    def run(self, output: BinaryIO, rejects: BinaryIO) -> None:
        misses, writer = Misses(), self._writer(output, self._shape())
        writing = write_behind(writer.write) if self._has_threads else nullcontext(writer.write)
        outcomes = self._outcomes(0.5 if self.recipe.needs_survey else 0, 1)
        with writing as write, closing(outcomes):
            for block, outcome in outcomes:
                write(block, outcome.changes)
                misses.add(outcome)
                self.report.count(block, outcome)
                if block.rejects:
                    rejects.write(msgspec.json.encode(block.rejects) + b"\n")
        self.report.footer = writer.finish()
        self.report.keep(misses)

    def _writer(self, output: BinaryIO, shape: Shape) -> Writer:
        def write(data: Any) -> None:
            self.report.size += len(data)
            output.write(data)

        drops = any(isinstance(stage.rule, DropRule) for stage in self.plan.stages)
        target = Target(
            write,
            self.source,
            self.layout,
            shape,
            is_first=self.assignment.is_first,
            raw=self.recipe.raw,
            keeps_every_row=not drops,
            misfits=self.report.misfits,
        )
        return writer_for(self.recipe.format)(target)

    def _new_cursor(self) -> Cursor:
        given = self.assignment
        lines = self.layout.lines if given.is_first else 0
        # From the byte before, so that a record that starts just at `start` is seen to.
        start, notes = given.start - (not given.exact), self.layout.notes if given.is_first else {}
        return Cursor(start, given.stop, given.exact, lines, given.encoding, notes=dict(notes))

    def _outcomes(self, begin: float, end: float) -> Generator[tuple[Block, Outcome], None, None]:
        self.cursor = self._new_cursor()
        blocks = read_blocks(self.source, self.layout, self.limits, self.cursor)
        with closing(read_ahead(blocks) if self._has_threads else blocks) as coming:
            for block in coming:
                yield block, enrich_part(self.plan, block, self.spellings)
                self._on_progress(begin + (end - begin) * self.cursor.progress)

    def _shape(self) -> Shape:
        survey = ShapeSurvey(typed=self.recipe.format != "csv")
        if self.recipe.needs_survey:
            for block, outcome in self._outcomes(0, 0.5):
                survey.add(block, outcome.changes)
                self.limits.check_columns(sum(not each.written for each in survey.shape.values()))
        if not survey.shape and self.recipe.format not in ("json", "jsonl"):
            outcome = rehearse(self.plan, self.source, self.layout, self.limits)
            survey.add(outcome.fields.block, outcome.changes)
        shape = survey.shape
        texts = self.layout.names if self.layout.format == "csv" else []
        for name in shape.keys() & {*texts, *self.assignment.as_text}:
            shape[name].kinds.add(TEXT)
        return shape
