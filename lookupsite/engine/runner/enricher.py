"""Enriching one chunk: reading its blocks, applying the plan, and writing its piece."""

from collections.abc import Callable, Generator
from contextlib import closing, nullcontext
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import replace

from lookupsite.engine.columns.column import TEXT
from lookupsite.engine.documents.document import DropRule
from lookupsite.engine.formats.base import Target, Writer, needs_bom
from lookupsite.engine.formats.blocks import Block, Shape, ShapeSurvey
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.formats.source import Cursor, read_ahead, write_behind
from lookupsite.engine.limits import LineFault
from lookupsite.engine.plan import Outcome, Plan, enrich_part
from lookupsite.engine.runner.misses import Misses
from lookupsite.engine.runner.parts import Part
from lookupsite.engine.runner.reports import Assignment, Fault, Report
from lookupsite.engine.runner.specs import RunSpec
from lookupsite.engine.steps.base import Counts
from lookupsite.errors import Refusal

_WORTH_THREADS = 1 << 20


class ChunkEnricher:
    """One attempt at one chunk."""

    def __init__(
        self,
        part: Part,
        spec: RunSpec,
        plan: Plan,
        assignment: Assignment,
        on_progress: Callable[[float], object],
    ) -> None:
        self.spec, self.plan = spec, plan
        self.assignment, self._on_progress = assignment, on_progress
        self.layout = replace(part.layout, encoding=assignment.encoding)
        self.part = Part(part.source, self.layout, part.limits)
        self.inference = self.part.inference(plan, assignment.readings)
        self.cursor = self._new_cursor()
        self.report = Report(
            has_bom=needs_bom(self.layout, assignment.encoding),
            readings=self.inference.formats,
            rules=[Counts(rule.name) for rule in plan.document.rules],
        )
        # Alone with a large text file, one process can use more cores than one.
        is_whole = assignment.is_first and assignment.stop is None
        is_text = format_of(self.layout).is_text
        self._has_threads = is_whole and is_text and part.source.size > _WORTH_THREADS

    def run(self, output: BinaryIO, rejects: BinaryIO) -> Report:
        """A fault in the data is reported, not raised: the chunk may have started wrongly."""
        report = self.report
        try:
            self._write(output, rejects)
        except LineFault as fault:
            report.fault = Fault(fault.problem, fault.code, {}, fault.line)
        except Refusal as refusal:
            report.fault = Fault(refusal.message, refusal.code, refusal.details)
        cursor = self.cursor
        report.start = self.assignment.start if cursor.start is None else cursor.start
        report.end, report.lines, report.encoding = cursor.position, cursor.lines, cursor.encoding
        report.notes = cursor.notes
        return report

    def _write(self, output: BinaryIO, rejects: BinaryIO) -> None:
        misses, writer = Misses(), self._writer(output, self._shape())
        writing = write_behind(writer.write) if self._has_threads else nullcontext(writer.write)
        outcomes = self._outcomes(0.5 if self.spec.needs_survey else 0, 1)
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
            self.part.source,
            self.layout,
            shape,
            is_first=self.assignment.is_first and not self.assignment.part,
            raw=self.spec.raw,
            keeps_every_row=not drops,
            misfits=self.report.misfits,
        )
        return self.spec.result_format.writer(target)

    def _new_cursor(self) -> Cursor:
        given = self.assignment
        lines = self.layout.lines if given.is_first else 0
        # From the byte before, so that a record that starts just at `start` is seen to.
        start, notes = given.start - (not given.exact), self.layout.notes if given.is_first else {}
        return Cursor(start, given.stop, given.exact, lines, given.encoding, notes=dict(notes))

    def _outcomes(self, begin: float, end: float) -> Generator[tuple[Block, Outcome], None, None]:
        self.cursor = self._new_cursor()
        blocks = self.part.blocks(self.cursor)
        with closing(read_ahead(blocks) if self._has_threads else blocks) as coming:
            for block in coming:
                yield block, enrich_part(self.plan, block, self.inference)
                self._on_progress(begin + (end - begin) * self.cursor.progress)

    def _shape(self) -> Shape:
        survey = ShapeSurvey(typed=self.spec.result_format.is_typed)
        if self.spec.needs_survey:
            for block, outcome in self._outcomes(0, 0.5):
                survey.add(block, outcome.before_drops)
                read = sum(not each.written for each in survey.shape.values())
                self.part.limits.check_columns(read)
        if not survey.shape and not self.spec.result_format.is_nested:
            outcome = self.part.dry_run(self.plan)
            survey.add(outcome.fields.block, outcome.changes)
        shape = survey.shape
        texts = [] if format_of(self.layout).is_typed else self.layout.names
        for name in shape.keys() & {*texts, *self.assignment.as_text}:
            shape[name].kinds.add(TEXT)
        return shape
