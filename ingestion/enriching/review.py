"""Proving a run's chunks against each other, and adding them up."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import BinaryIO

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from ingestion.enriching.misses import Share
from ingestion.enriching.recipes import Recipe
from ingestion.enriching.reports import Assignment, Fault, Report
from ingestion.enriching.tallies import StoredTally, Tally
from lookupsite.errors import Refusal
from lookupsite.tabular import arrays
from lookupsite.tabular.blocks import Reject
from lookupsite.tabular.delimited.writing import csv_bytes
from lookupsite.tabular.limits import LineFault
from lookupsite.tabular.writers import needs_bom
from lookupsite.tabular.writing import file_ending
from rules.engine.plan import Counts, Plan
from rules.engine.spellings import Readings, agrees, check_settled, merge_readings


class Miss(msgspec.Struct):
    rule: int
    values: list[str]
    rows: int
    weight: float


class Summary(msgspec.Struct):
    rows_in: int
    rows_out: int
    rows_dropped: int
    rows_rejected: int
    rules: list[Counts]
    notices: list[str]
    approximate: bool
    total_weight: float
    unmatched: list[Miss]
    ambiguous: list[Miss]
    coverage: dict[str, Share]
    readings: Readings


def review(
    recipe: Recipe, assignments: Sequence[Assignment], reports: Sequence[Report | None]
) -> dict[int, Assignment]:
    """The chunks to do again, once all have reported. A fault is raised as soon as it is proved."""
    _raise_proved_fault(recipe, reports)
    done = [report for report in reports if report]
    if len(done) < len(reports):
        return {}
    if misplaced := _misplaced(assignments, done):
        return misplaced
    encoding = recipe.layout.encoding or next(
        (each.encoding for each in done if each.encoding), None
    )
    readings = merge_readings(report.readings for report in done)
    redo = {
        number: replace(
            assignment, start=report.start, exact=True, encoding=encoding, readings=readings
        )
        for number, (assignment, report) in enumerate(zip(assignments, done, strict=True))
        if report.encoding not in (None, encoding)
        or (
            number == 0
            and recipe.format == "csv"
            and report.has_bom != needs_bom(recipe.layout, encoding)
        )
        or not agrees(report.readings, readings)
    }
    if not redo:
        check_settled(readings)
    return redo


def summarize(plan: Plan, reports: Sequence[Report]) -> Summary:
    rules = [Counts(rule.name) for rule in plan.document.rules]
    coverage: defaultdict[str, Share] = defaultdict(Share)
    for report in reports:
        for total, counts in zip(rules, report.rules, strict=True):
            total.add(counts)
        for name, share in report.coverage.items():
            coverage[name].add(share)
    unmatched, cut = _listed(report.unmatched for report in reports)
    ambiguous, also_cut = _listed(report.ambiguous for report in reports)
    return Summary(
        rows_in=sum(report.rows_in for report in reports),
        rows_out=sum(report.rows_out for report in reports),
        rows_dropped=sum(report.rows_dropped for report in reports),
        rows_rejected=sum(report.rows_rejected for report in reports),
        rules=rules,
        notices=[*plan.notices, *{notice: None for report in reports for notice in report.notices}],
        approximate=cut or also_cut,
        total_weight=sum(report.total_weight for report in reports),
        unmatched=unmatched,
        ambiguous=ambiguous,
        coverage=dict(coverage),
        readings=merge_readings(report.readings for report in reports),
    )


def ending(recipe: Recipe, reports: Sequence[Report]) -> bytes:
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


def _raise_proved_fault(recipe: Recipe, reports: Sequence[Report | None]) -> None:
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
    redo, position = {}, assignments[0].start
    for number, (assignment, report) in enumerate(zip(assignments, reports, strict=True)):
        if position is not None and report.start != position:
            redo[number] = replace(assignment, start=position, exact=True)
        swallowed = (
            position is not None and assignment.stop is not None and position >= assignment.stop
        )
        position = position if swallowed else None if report.fault else report.end
    return redo


def _listed(parts: Iterable[dict[int, StoredTally]]) -> tuple[list[Miss], bool]:
    tallies: defaultdict[int, Tally] = defaultdict(Tally)
    for part in parts:
        for rule, stored in part.items():
            tallies[rule].add_stored(stored)
    misses = []
    for rule, tally in sorted(tallies.items()):
        keys, rows, weights = tally.largest()
        misses += [
            Miss(rule, [value.decode() for value in key.split(b"\xff")], int(count), weight)
            for key, count, weight in zip(
                keys.view(pa.large_binary()).to_pylist(),
                rows.tolist(),
                weights.tolist(),
                strict=True,
            )
        ]
    misses.sort(key=lambda miss: (-miss.weight, -miss.rows))
    return misses, any(tally.approximate for tally in tallies.values())
