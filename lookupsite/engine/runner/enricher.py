"""Enriching one chunk: reading its blocks, applying the plan, and writing its piece."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, nullcontext, suppress
from copy import deepcopy
from itertools import chain, islice
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import replace

from lookupsite.engine.columns.column import TEXT
from lookupsite.engine.documents.document import DropRule
from lookupsite.engine.formats.base import Target, Writer, needs_bom
from lookupsite.engine.formats.blocks import Block, Shape, ShapeSurvey
from lookupsite.engine.formats.compression import compressing
from lookupsite.engine.formats.joining import joined_names
from lookupsite.engine.formats.notes import merge_notes
from lookupsite.engine.formats.reader import first_cursor
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.formats.source import Cursor, read_ahead, write_behind
from lookupsite.engine.limits import LineFault
from lookupsite.engine.plan import Outcome, Plan, enrich_part
from lookupsite.engine.runner.inputs import RunInput
from lookupsite.engine.runner.misses import Misses
from lookupsite.engine.runner.reports import Assignment, Fault, Report
from lookupsite.engine.runner.stacks import SMALL_PART_BYTES, Stack, stacked
from lookupsite.engine.runner.totals import Totals
from lookupsite.engine.steps.base import Counts
from lookupsite.engine.steps.split import add_spend
from lookupsite.engine.typed_output import declare_types, typed_changes
from lookupsite.errors import Refusal

_WORTH_THREADS = 1 << 20


class ChunkEnricher:
    """One attempt at one chunk."""

    def __init__(
        self,
        given: RunInput,
        plan: Plan,
        assignment: Assignment,
        on_progress: Callable[[float], object],
    ) -> None:
        self.spec, self.plan = given.spec, plan.knowing(assignment.spend)
        self._given, self.assignment, self._on_progress = given, assignment, on_progress
        self.number = first = assignment.part  # of the part that is being read
        self.first = given.part(first, assignment.encoding)
        others = range(first + 1, (assignment.last_part or first) + 1)
        self.parts = {first: self.first} | {n: given.part(n) for n in others if self.spec.parts[n]}
        self.inference = given.inference(plan, assignment.readings)
        self.cursors = {first: self._new_cursor(first)}
        self.report = Report(
            part=first,
            has_bom=assignment.has_bom or needs_bom(self.spec.joined, assignment.encoding),
            readings=self.inference.formats,
            rules=[Counts(rule.name) for rule in plan.document.rules],
        )
        self._bytes = sum(part.source.size for part in self.parts.values())
        # Alone with large text files, one process can use more cores than one.
        is_whole = assignment.is_first and assignment.stop is None
        is_text = all(format_of(part.layout).is_text for part in self.parts.values())
        is_large = self._bytes > _WORTH_THREADS * len(self.parts)
        self._has_threads = is_whole and is_text and is_large and not assignment.is_crowded

    def run(self, output: BinaryIO, rejects: BinaryIO) -> Report:
        """A fault in the data is reported, not raised: the chunk may have started wrongly."""
        report = self.report
        try:
            if self.plan.surveyed is None:
                self._write(output, rejects)
            else:
                self._survey_spend(self.plan.surveyed)
        except LineFault as fault:
            report.fault = Fault(fault.problem, fault.code, {}, fault.line, self.number)
        except Refusal as refusal:
            report.fault = Fault(refusal.message, refusal.code, refusal.details, None, self.number)
        cursor = self.cursors[self.assignment.part]
        report.start = self.assignment.start if cursor.start is None else cursor.start
        report.end, report.lines, report.encoding = cursor.position, cursor.lines, cursor.encoding
        for number, each in self.cursors.items():
            merge_notes(report.notes, each.notes, part=self.spec.label_of(number))
            report.part_encodings |= {number: each.encoding} if each.encoding else {}
            report.part_ends[number] = each.position
        return report

    def _survey_spend(self, rule: int) -> None:
        self.report.surveyed, self.report.spend = rule, {rule: {}}
        with closing(self._outcomes()) as outcomes:
            for _, outcome in outcomes:
                add_spend(self.report.spend[rule], outcome.effects[rule].spend or {})

    def _write(self, output: BinaryIO, rejects: BinaryIO) -> None:
        def store(data: Any) -> None:
            self.report.size += len(data)
            output.write(data)

        with (
            compressing(store, self.spec.compression) as write,
            closing(self._results()) as results,
        ):
            first = list(islice(results, 1 if self.spec.needs_survey else 0))
            if self.spec.needs_survey and not self.report.written_as:
                return
            writer = self._writer(write, shape := self._shape(first[0][1] if first else None))
            planned = {name: (each.digits, each.places) for name, each in shape.items()}
            misses = self._enrich(writer, chain(first, results), rejects)
            self.report.footer = writer.finish()
        self.report.keep(misses)
        self.report.spend = self.assignment.spend
        for name, each in shape.items():
            if each.places is not None and (each.digits, each.places) != planned[name]:
                self.report.decimals[name] = each.digits, each.places

    def _enrich(
        self, writer: Writer, results: Iterable[tuple[Stack, Outcome]], rejects: BinaryIO
    ) -> Misses:
        misses, totals = Misses(), self.plan.totals and Totals(self.plan.totals)
        # A writer's fault must be raised while its part is still the one being read.
        is_behind = self._has_threads and (len(self.parts) == 1 or self.spec.result_format.is_text)
        writing = write_behind(writer.write) if is_behind else nullcontext(writer.write)
        with writing as write:
            for stack, outcome in results:
                write(stack.block, typed_changes(outcome, self.spec.result_format))
                misses.add(outcome)
                unsummed = totals.add(outcome) if totals else []
                self.report.count(stack, outcome, self.spec.label_of, unsummed)
                if stack.block.rejects:
                    rejects.write(msgspec.json.encode(stack.block.rejects) + b"\n")
        self.report.totals = totals.stored() if totals else None
        return misses

    def _writer(self, write: Callable[[Any], object], shape: Shape) -> Writer:
        drops = any(isinstance(stage.rule, DropRule) for stage in self.plan.stages)
        spec, given = self.spec, self.assignment
        is_first = given.is_first and given.part == spec.filled[0]
        target = Target(
            write,
            self.first.source,
            replace(spec.joined, has_bom=self.report.has_bom),
            shape,
            is_first=is_first,
            is_last=given.stop is None and max(self.parts) == spec.filled[-1],
            follows_rows=given.follows_rows and not is_first,
            raw=spec.raw,
            keeps_every_row=not drops and not self.plan.splits,
            misfits=self.report.misfits,
            has_parts=spec.has_parts,
            schema=spec.schema,
            decimal_mark=self._given.decimal_mark(self.plan),
        )
        return spec.result_format.writer(target)

    def _new_cursor(self, number: int) -> Cursor:
        given, layout = self.assignment, self.parts[number].layout
        if number != given.part:
            return first_cursor(layout)
        lines = layout.lines if given.is_first else 0
        # From the byte before, so that a record that starts just at `start` is seen to.
        start, notes = given.start - (not given.exact), layout.notes if given.is_first else {}
        return Cursor(start, given.stop, given.exact, lines, given.encoding, notes=dict(notes))

    def _blocks(self) -> Generator[tuple[int, Block, bool], None, None]:
        """Each with its part, and whether to stack it. A workbook's faults need their own part."""
        before, rows = 0, self.report.part_rows
        may_stack = len(self.parts) > 1 and self.spec.result_format.writes_in_pieces
        for number, part in self.parts.items():
            self.number = number
            self.cursors[number] = cursor = self._new_cursor(number)
            blocks, cursor.is_read_ahead = part.blocks(cursor), self._has_threads
            with closing(self._read_ahead(blocks) if self._has_threads else blocks) as coming:
                for block in coming:
                    rows[number] = rows.get(number, 0) + block.size + len(block.rejects)
                    for reject in block.rejects:
                        reject.part = number
                    yield number, block, may_stack and part.source.size < SMALL_PART_BYTES
                    self.number = number
                    done = (before + part.source.size * cursor.progress) / self._bytes
                    self._on_progress(done)
            before += part.source.size
            if len(self.parts) > 1:  # or every workbook would stay in memory
                part.source.loaded.clear()

    def _read_ahead(self, blocks: Generator[Block, None, None]) -> Generator[Block, None, None]:
        """The rules' thread is the busiest, so the reader's also copies their fields out."""
        names = {*self.spec.fields.values(), *filter(None, [self.plan.document.weight])}

        def loaded() -> Generator[Block, None, None]:
            with closing(blocks):
                for block in blocks:
                    block.load_fields(names)
                    yield block

        return read_ahead(loaded())

    def _outcomes(self) -> Generator[tuple[Stack, Outcome], None, None]:
        with closing(self._blocks()) as blocks:
            for stack in stacked(blocks):
                yield from self._outcomes_of(stack)

    def _outcomes_of(self, stack: Stack) -> Iterator[tuple[Stack, Outcome]]:
        self.number = stack.parts[0]
        try:
            outcome = enrich_part(self.plan, stack.block, self.inference)
        except Refusal:
            if len(stack.parts) == 1:
                raise
            for each in stack.apart():  # to find the part that is at fault
                yield from self._outcomes_of(each)
        else:
            yield stack, outcome

    def _results(self) -> Generator[tuple[Stack, Outcome], None, None]:
        """The blocks to write. Where the columns are a guess, they stop once it proves wrong.

        The rest is then only surveyed, and the chunk comes again, knowing the columns.
        """
        if not self.spec.needs_survey:
            yield from self._outcomes()
            return
        report, result = self.report, self.spec.result_format
        report.survey, report.written_as = ShapeSurvey(result.is_typed), self.assignment.survey
        with closing(self._outcomes()) as outcomes:
            for number, (stack, outcome) in enumerate(outcomes):
                report.survey.add(stack.block, typed_changes(outcome, result, with_dropped=True))
                read = sum(not each.written for each in report.survey.columns.values())
                self.first.limits.check_columns(read)
                if not number and not report.written_as and read:
                    report.written_as = self._head_survey()
                    report.written_as.merge(report.survey)
                if report.written_as:
                    (both := deepcopy(report.written_as)).merge(report.survey)
                    if both.agrees(report.written_as):
                        yield stack, outcome
                    else:
                        report.written_as = None

    def _head_survey(self) -> ShapeSurvey:
        """Of the run's first records, which put most columns in their order."""
        result, first = self.spec.result_format, self.spec.filled[0]
        survey = ShapeSurvey(result.is_typed, blank_is_text=not self.spec.schema)
        if not (self.assignment.is_first and self.assignment.part == first):
            with suppress(Refusal):  # the first chunk reports it
                outcome = self._given.part(first).enrich_head(self.plan)
                changes = typed_changes(outcome, result, with_dropped=True)
                survey.add(outcome.fields.block, changes)
        return survey

    def _shape(self, outcome: Outcome | None) -> Shape:
        spec = self.spec
        survey = deepcopy(self.report.written_as) or ShapeSurvey(spec.result_format.is_typed)
        if not (outcome and survey.columns) and not spec.result_format.is_nested:
            outcome = self.first.dry_run(self.plan)
            if not survey.columns:
                survey.add(outcome.fields.block, outcome.changes)
        shape = survey.shape
        texts = joined_names([each for each in spec.parts if each and not format_of(each).is_typed])
        for name in shape.keys() & set(texts):
            shape[name].kinds.add(TEXT)
        if outcome:
            declare_types(shape, outcome, spec.result_format)
        for name in shape.keys() & self.assignment.as_text:
            shape[name].kinds.add(TEXT)
        for name in shape.keys() & self.assignment.decimals.keys():
            shape[name].digits, shape[name].places = self.assignment.decimals[name]
        return shape
