"""Checking a run's chunks against each other, to find those that guessed wrongly."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from lookupsite.engine.formats.base import needs_bom
from lookupsite.engine.formats.blocks import ShapeSurvey
from lookupsite.engine.formats.joining import in_part
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.limits import LineFault
from lookupsite.engine.matching.format_inference import (
    agrees,
    check_parts_agree,
    check_unambiguous,
    merge_inferred,
)
from lookupsite.engine.runner.reports import Assignment, Fault, Report
from lookupsite.engine.runner.specs import RunSpec
from lookupsite.engine.steps.base import Spend
from lookupsite.engine.steps.split import add_spend
from lookupsite.errors import Refusal


def review(
    spec: RunSpec, assignments: Sequence[Assignment], reports: Sequence[Report | None]
) -> dict[int, Assignment]:
    """Find the chunks to do again, once all have reported. A fault is raised once it is certain."""
    # The tallies of a thousand chunks would not fit in memory together.
    slim = [
        report and replace(report, unmatched={}, ambiguous={}, footer=b"", totals=None)
        for report in reports
    ]
    parts = {p: list(n) for p, n in groupby(range(len(slim)), lambda n: assignments[n].part)}
    for part, numbers in parts.items():
        _raise_certain_fault(spec, spec.layout_of(part), [slim[n] for n in numbers])
    done = [report for report in slim if report]
    if len(done) < len(slim):
        return {}
    if misplaced := _misplaced(assignments, done):
        return misplaced
    # An encoding holds for one part, but formats and types hold for the whole run.
    encodings = {
        part: spec.layout_of(part).encoding
        or next(filter(None, (done[n].encoding for n in numbers)), None)
        for part, numbers in parts.items()
    }
    readings = merge_inferred(report.readings for report in done)
    survey, misshapen = _survey(done)
    shaped = [each for n, each in enumerate(done) if n not in misshapen]
    as_text = frozenset().union(
        *(each.as_text for each in assignments), *(each.misfits for each in shaped)
    )
    later = (e for each in done for n, e in each.part_encodings.items() if n != each.part)
    has_bom = any(needs_bom(spec.joined, each) for each in {*encodings.values(), *later})
    decimals = _widest([each.decimals for each in assignments] + [each.decimals for each in shaped])
    facts: dict[str, Any] = {"exact": True, "readings": readings, "has_bom": has_bom}
    facts |= {"as_text": as_text, "decimals": decimals, "survey": survey}
    wrong_bom = spec.result_format.writes_bom and done[0].has_bom != has_bom
    opener = next((number for number, report in enumerate(done) if report.rows_out), len(done))
    informed = [
        replace(c, start=report.start, encoding=encodings[c.part], follows_rows=n > opener, **facts)
        for n, (c, report) in enumerate(zip(assignments, done, strict=True))
    ]
    redo = {
        number: informed[number]
        for number, (chunk, report) in enumerate(zip(assignments, done, strict=True))
        if report.encoding not in (None, encodings[chunk.part])
        or (number == 0 and wrong_bom)
        or (spec.result_format.has_separators and _is_misled(chunk, report, number, opener))
        or number in misshapen
        or (chunk.as_text, chunk.decimals) != (as_text, decimals)
        or not agrees(report.readings, readings)
    }
    if redo:
        return redo
    check_unambiguous(readings)
    if spec.has_parts:
        marks = {part.decimal for part in spec.parts if part and part.delimiter}
        check_parts_agree(readings, marks_differ=len(marks) > 1)
    if (rule := done[0].surveyed) is not None:  # every chunk comes again, knowing the spend
        spend: Spend = {}
        for report in done:
            add_spend(spend, report.spend[rule])
        return {n: replace(c, spend=c.spend | {rule: spend}) for n, c in enumerate(informed)}
    _check_row_counts(spec, done)
    return {}


def _is_misled(chunk: Assignment, report: Report, number: int, opener: int) -> bool:
    """About whether rows come before its own. `opener` is the first chunk that wrote any."""
    is_needed = report.rows_out or chunk.stop is None  # the last closes what was opened
    return bool(number and is_needed) and chunk.follows_rows != (number > opener)


def _survey(reports: Sequence[Report]) -> tuple[ShapeSurvey | None, set[int]]:
    """The columns of the whole result, and the chunks that did not write just those."""
    if not (found := [each.survey for each in reports if each.survey]):
        return None, set()
    whole = ShapeSurvey(found[0].typed)
    for survey in found:
        whole.merge(survey)
    used = (each.written_as for each in reports)
    return whole, {n for n, each in enumerate(used) if not (each and each.agrees(whole))}


def _widest(sizes: Sequence[dict[str, tuple[int, int]]]) -> dict[str, tuple[int, int]]:
    widest: dict[str, tuple[int, int]] = {}
    for name, (digits, places) in (pair for each in sizes for pair in each.items()):
        before = widest.get(name, (0, 0))
        widest[name] = max(before[0], digits), max(before[1], places)
    return widest


def _check_row_counts(spec: RunSpec, reports: Sequence[Report]) -> None:
    rows = Counter[int]()
    for report in reports:
        rows.update(report.part_rows)
    for promised in spec.row_counts:
        promised.check(spec.part_names, rows)


def _raise_certain_fault(spec: RunSpec, layout: Layout, reports: Sequence[Report | None]) -> None:
    position, lines, encoding = layout.start, 0, layout.encoding
    for report in reports:
        if report is None or report.start != position:
            return
        encoding = encoding or report.encoding
        if report.fault:
            if report.encoding in (None, encoding):
                raise in_part(_refusal(report.fault, lines), spec.label_of(report.fault.part))
            return
        position, lines = report.end, lines + report.lines


def _refusal(fault: Fault, lines_before: int) -> Refusal:
    if fault.line is None:
        return Refusal(fault.problem, fault.code, **fault.details)
    return LineFault(lines_before + fault.line, fault.problem, fault.code)


def _misplaced(
    assignments: Sequence[Assignment], reports: Sequence[Report]
) -> dict[int, Assignment]:
    """The chunks that did not start where the one before them ended.

    A chunk that started wrongly has mostly found its way by its end, so that end is trusted for
    now. The first chunk named is certain, so every round confirms at least one more.
    """
    redo = {}
    position: int | None = None
    for number, (assignment, report) in enumerate(zip(assignments, reports, strict=True)):
        position = assignment.start if assignment.is_first else position
        if position is not None and report.start != position:
            redo[number] = replace(assignment, start=position, exact=True)
        swallowed = (
            position is not None and assignment.stop is not None and position >= assignment.stop
        )
        position = position if swallowed else None if report.fault else report.end
    return redo
