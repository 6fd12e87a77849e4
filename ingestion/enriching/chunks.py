"""Cutting a file into chunks, and putting one through a plan."""

from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import pairwise
from typing import Any, BinaryIO

import msgspec
import numpy as np
from msgspec.structs import replace

from ingestion.enriching.misses import Misses
from ingestion.enriching.recipes import Recipe, rehearse
from ingestion.enriching.reports import Assignment, Fault, Report
from lookupsite.errors import Refusal
from lookupsite.tabular.blocks import Block
from lookupsite.tabular.column import TEXT
from lookupsite.tabular.decoding import is_wide
from lookupsite.tabular.limits import Limits, LineFault
from lookupsite.tabular.overlap import read_ahead, write_behind
from lookupsite.tabular.parquet.reading import row_group_sizes
from lookupsite.tabular.reading import first_block, read_blocks
from lookupsite.tabular.shapes import Shape, widen
from lookupsite.tabular.source import Cursor, Source
from lookupsite.tabular.writers import Target, needs_bom
from lookupsite.tabular.writing import writer_for
from rules.engine.document import DropRule
from rules.engine.plan import Counts, Outcome, Plan, enrich_part, spellings_for

__all__ = ["Assignment", "Report", "enrich_chunk", "plan_chunks"]

_WORTH_THREADS = 1 << 20


def plan_chunks(source: Source, recipe: Recipe, chunk_bytes: int) -> list[Assignment]:
    """Chunks of about that size. A stream, or a result with one writer, is one chunk."""
    layout, starts = recipe.layout, [recipe.layout.start]
    if (
        recipe.needs_survey
        or recipe.format == "xlsx"
        or layout.compression
        or is_wide(layout.encoding)
    ):
        pass
    elif layout.format == "parquet":
        sizes = np.array(row_group_sizes(source), np.int64)
        starts = (
            np.unique((sizes.cumsum() - sizes) // chunk_bytes, return_index=True)[1].tolist()
            or starts
        )
    elif layout.format in ("csv", "jsonl"):
        size = source.size - layout.start
        count = max(1, -(-size // chunk_bytes))
        starts = [layout.start + size * number // count for number in range(count)]
    return [
        Assignment(
            start, stop, number == 0, number == 0 or layout.format == "parquet", layout.encoding
        )
        for number, (start, stop) in enumerate(pairwise([*starts, None]))
        if start is not None
    ]


def enrich_chunk(
    source: Source,
    recipe: Recipe,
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
    return report


class _Work:
    def __init__(
        self,
        source: Source,
        recipe: Recipe,
        plan: Plan,
        assignment: Assignment,
        limits: Limits,
        on_progress: Callable[[float], object],
    ) -> None:
        self.source, self.recipe, self.plan, self.limits = source, recipe, plan, limits
        self.assignment, self._on_progress = assignment, on_progress
        self.layout = replace(recipe.layout, encoding=assignment.encoding)
        head = cache(partial(first_block, source, self.layout, limits))
        self.spellings = spellings_for(plan, head, self.layout, assignment.readings)
        self.cursor = self._new_cursor()
        self.report = Report(
            has_bom=needs_bom(self.layout, assignment.encoding),
            readings=self.spellings.readings,
            rules=[Counts(rule.name) for rule in plan.document.rules],
        )
        is_whole = assignment.is_first and assignment.stop is None
        self._has_threads = (
            is_whole
            and source.size > _WORTH_THREADS
            and self.layout.format not in ("parquet", "xlsx")
        )

    def run(self, output: BinaryIO, rejects: BinaryIO) -> None:
        report, misses, shape = self.report, Misses(), self._shape()
        with ExitStack() as stack:
            send = (
                stack.enter_context(write_behind(output.write))
                if self._has_threads
                else output.write
            )

            def write(data: Any) -> None:
                report.size += len(data)
                send(data)

            drops = any(isinstance(stage.rule, DropRule) for stage in self.plan.stages)
            target = Target(
                write,
                self.source,
                self.layout,
                shape,
                self.assignment.is_first,
                self.recipe.raw,
                not drops,
                report.misfits,
            )
            writer = writer_for(self.recipe.format)(target)
            for block, outcome in stack.enter_context(
                closing(self._outcomes(self.recipe.needs_survey / 2, 1))
            ):
                writer.write(block, outcome.changes)
                misses.add(outcome)
                for total, counts in zip(report.rules, outcome.counts, strict=True):
                    total.add(counts)
                report.rows_dropped += (
                    0 if outcome.kept is None else block.size - int(outcome.kept.sum())
                )
                report.rows_rejected += len(block.rejects)
                if block.rejects:
                    rejects.write(msgspec.json.encode(block.rejects) + b"\n")
            report.footer = writer.finish()
        report.rows_out, report.total_weight = misses.total.rows, misses.total.weight
        report.lacks_weight = misses.lacks_weight
        report.coverage = dict(misses.coverage)
        report.unmatched = {number: tally.stored() for number, tally in misses.unmatched.items()}
        report.ambiguous = {number: tally.stored() for number, tally in misses.ambiguous.items()}

    def _new_cursor(self) -> Cursor:
        given = self.assignment
        lines = self.layout.lines if given.is_first else 0
        # From the byte before, so that a record that starts just at `start` is seen to.
        return Cursor(
            given.start - (not given.exact), given.stop, given.exact, lines, given.encoding
        )

    def _outcomes(self, begin: float, end: float) -> Generator[tuple[Block, Outcome], None, None]:
        self.cursor = self._new_cursor()
        blocks = read_blocks(self.source, self.layout, self.limits, self.cursor)
        with closing(read_ahead(blocks) if self._has_threads else blocks) as coming:
            for block in coming:
                yield block, enrich_part(self.plan, block, self.spellings)
                self._on_progress(begin + (end - begin) * self.cursor.progress)

    def _shape(self) -> Shape:
        shape: Shape = {}
        if self.recipe.needs_survey:
            for block, outcome in self._outcomes(0, 0.5):
                widen(shape, block, outcome.changes)
                self.limits.check_columns(sum(not each.written for each in shape.values()))
        if not shape and self.recipe.format not in ("json", "jsonl"):
            outcome = rehearse(self.plan, self.source, self.layout, self.limits)
            widen(shape, outcome.fields.block, outcome.changes)
        texts = self.layout.names if self.layout.format == "csv" else []
        for name in shape.keys() & {*texts, *self.assignment.as_text}:
            shape[name].kinds.add(TEXT)
        return shape
