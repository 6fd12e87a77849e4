"""Proving a run's chunks against each other, and adding them up."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import BinaryIO

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from lookupsite.engine.columns import arrays
from lookupsite.engine.documents.document import Document, ExtractRule, LookupRule, Output, as_text
from lookupsite.engine.formats.blocks import Reject
from lookupsite.engine.formats.csv.writer import csv_bytes
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.registry import file_ending
from lookupsite.engine.formats.writers import needs_bom
from lookupsite.engine.limits import LineFault
from lookupsite.engine.matching.format_inference import (
    InferredFormats,
    agrees,
    check_unambiguous,
    merge_inferred,
)
from lookupsite.engine.names import find_name
from lookupsite.engine.plan import Plan
from lookupsite.engine.runner.misses import Share, Tally
from lookupsite.engine.runner.notices import Notices
from lookupsite.engine.runner.reports import Assignment, Fault, Report
from lookupsite.engine.runner.specs import RunSpec
from lookupsite.engine.steps.base import Counts
from lookupsite.errors import Refusal


class Miss(msgspec.Struct):
    rule: int
    values: list[str]
    rows: int
    weight: float
    is_default: bool = False  # an earlier rule wrote it, for want of a real value


class Summary(msgspec.Struct):
    rules: list[Counts]
    notices: list[str]
    rows_in: int = 0
    rows_out: int = 0
    rows_dropped: int = 0
    rows_rejected: int = 0
    total_weight: float = 0.0
    coverage: dict[str, Share] = {}
    unmatched: list[Miss] = []
    ambiguous: list[Miss] = []
    approximate: bool = False
    # How the file was read, for reading it again in the same way:
    encoding: str | None = None
    readings: InferredFormats = {}


def review(
    recipe: RunSpec, assignments: Sequence[Assignment], reports: Sequence[Report | None]
) -> dict[int, Assignment]:
    """The chunks to do again, once all have reported. A fault is raised as soon as it is proved."""
    # The tallies of a thousand chunks would not fit in memory together.
    slim = [
        report and replace(report, unmatched={}, ambiguous={}, footer=b"") for report in reports
    ]
    _raise_proved_fault(recipe, slim)
    done = [report for report in slim if report]
    if len(done) < len(slim):
        return {}
    if misplaced := _misplaced(assignments, done):
        return misplaced
    encoding = recipe.layout.encoding or next(
        (each.encoding for each in done if each.encoding), None
    )
    readings = merge_inferred(report.readings for report in done)
    as_text = frozenset().union(
        *(each.as_text for each in assignments), *(each.misfits for each in done)
    )
    facts = {"exact": True, "encoding": encoding, "readings": readings, "as_text": as_text}
    redo = {
        number: replace(assignment, start=report.start, **facts)
        for number, (assignment, report) in enumerate(zip(assignments, done, strict=True))
        if report.encoding not in (None, encoding)
        or (
            number == 0
            and recipe.format == "csv"
            and report.has_bom != needs_bom(recipe.layout, encoding)
        )
        or assignment.as_text != as_text
        or not agrees(report.readings, readings)
    }
    if not redo:
        check_unambiguous(readings)
    return redo


def summarize(plan: Plan, layout: Layout, reports: Iterable[Report]) -> Summary:
    summary = Summary([Counts(rule.name) for rule in plan.document.rules], [])
    unmatched: defaultdict[int, Tally] = defaultdict(Tally)
    ambiguous: defaultdict[int, Tally] = defaultdict(Tally)
    notices = Notices()
    for report in reports:
        for count in ("rows_in", "rows_out", "rows_dropped", "rows_rejected", "total_weight"):
            setattr(summary, count, getattr(summary, count) + getattr(report, count))
        for total, counts in zip(summary.rules, report.rules, strict=True):
            total.add(counts)
        for name, share in report.coverage.items():
            summary.coverage.setdefault(name, Share()).add(share)
        for tallies, stored in ((unmatched, report.unmatched), (ambiguous, report.ambiguous)):
            for rule, part in stored.items():
                tallies[rule].add_stored(part)
        summary.encoding = summary.encoding or report.encoding
        summary.readings = merge_inferred([summary.readings, report.readings])
        notices.add(report)
    summary.notices = list(notices.in_words(plan, layout))
    summary.total_weight = _tidy(summary.total_weight)
    for share in summary.coverage.values():
        share.weight = _tidy(share.weight)
    summary.unmatched, summary.ambiguous = _listed(unmatched), _listed(ambiguous)
    for rule in unmatched:
        _mark_defaults(plan.document, rule, summary.unmatched)
    summary.unmatched.sort(key=lambda miss: miss.is_default)
    summary.approximate = any(
        each.approximate for each in [*unmatched.values(), *ambiguous.values()]
    )
    return summary


def ending(recipe: RunSpec, reports: Sequence[Report]) -> bytes:
    """What follows the chunks' pieces."""
    return file_ending(recipe.format, [(report.size, report.footer) for report in reports])


def write_rejects(
    reports: Sequence[Report], open_piece: Callable[[int], BinaryIO], out: BinaryIO
) -> None:
    out.write(b"line,reason,text\n")
    before = 0
    for number, report in enumerate(reports):
        if report.rows_rejected:
            with open_piece(number) as piece:
                for batch in piece:
                    rejects = msgspec.json.decode(batch, type=list[Reject])
                    rows = ((str(each.line + before), each.reason, each.text) for each in rejects)
                    out.write(csv_bytes(list(map(arrays.texts, zip(*rows, strict=True)))))
        before += report.lines


def _raise_proved_fault(recipe: RunSpec, reports: Sequence[Report | None]) -> None:
    position, lines, encoding = recipe.layout.start, 0, recipe.layout.encoding
    for report in reports:
        if report is None or report.start != position:
            return
        encoding = encoding or report.encoding
        if report.fault:
            if report.encoding in (None, encoding):
                raise _refusal(report.fault, lines)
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
    now. The first chunk named is certain, so every round proves at least one more.
    """
    redo = {}
    position: int | None = assignments[0].start
    for number, (assignment, report) in enumerate(zip(assignments, reports, strict=True)):
        if position is not None and report.start != position:
            redo[number] = replace(assignment, start=position, exact=True)
        swallowed = (
            position is not None and assignment.stop is not None and position >= assignment.stop
        )
        position = position if swallowed else None if report.fault else report.end
    return redo


def _listed(tallies: dict[int, Tally]) -> list[Miss]:
    misses = []
    for rule, tally in sorted(tallies.items()):
        keys, rows, weights = tally.largest()
        misses += [
            Miss(rule, [value.decode() for value in key.split(b"\xff")], int(count), _tidy(weight))
            for key, count, weight in zip(
                keys.view(pa.large_binary()).to_pylist(),
                rows.tolist(),
                weights.tolist(),
                strict=True,
            )
        ]
    misses.sort(key=lambda miss: (-miss.weight, -miss.rows))
    return misses


def _mark_defaults(document: Document, position: int, misses: Iterable[Miss]) -> None:
    written: list[Output | ExtractRule] = []
    for earlier in document.rules[:position]:
        if earlier.enabled and isinstance(earlier, LookupRule | ExtractRule):
            written += earlier.output if isinstance(earlier, LookupRule) else [earlier]
    rule = document.rules[position]
    assert isinstance(rule, LookupRule)
    defaults = {
        (place, as_text(each.default).strip())
        for place, match in enumerate(rule.match)
        for each in written
        if each.default not in (None, "") and match.field and find_name(match.field, [each.field])
    }
    for miss in misses:
        if miss.rule == position:
            miss.is_default = not defaults.isdisjoint(enumerate(miss.values))


def _tidy(weight: float) -> float:
    """Without the noise of adding floats, so that 0.1 and 0.2 make 0.3."""
    return float(f"{weight:.13g}")
