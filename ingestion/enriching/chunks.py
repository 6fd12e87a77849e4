"""Putting one chunk of a file through a plan."""

from collections.abc import Callable, Generator
from contextlib import closing, nullcontext
from functools import cache, partial
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import replace

from ingestion.enriching.misses import Misses
from ingestion.enriching.recipes import Recipe, rehearse
from ingestion.enriching.reports import Assignment, Fault, Report
from lookupsite.errors import Refusal
from lookupsite.tabular.blocks import Block
from lookupsite.tabular.column import TEXT
from lookupsite.tabular.limits import Limits, LineFault
from lookupsite.tabular.overlap import read_ahead, write_behind
from lookupsite.tabular.reading import first_block, read_blocks
from lookupsite.tabular.shapes import Shape, ShapeSurvey
from lookupsite.tabular.source import Cursor, Source
from lookupsite.tabular.writers import Target, Writer, needs_bom
from lookupsite.tabular.writing import writer_for
from rules.engine.document import DropRule
from rules.engine.plan import Outcome, Plan, enrich_part, spellings_for
from rules.engine.steps.base import Counts

_WORTH_THREADS = 1 << 20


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
    report.notes = cursor.notes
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
