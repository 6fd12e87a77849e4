"""Adding up the chunks of a finished run: its counts, notices, misses and rejects."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import BinaryIO

import msgspec
import pyarrow as pa

from lookupsite.engine.columns import arrays
from lookupsite.engine.documents.document import Document, LookupRule, as_text
from lookupsite.engine.documents.field_names import is_optional
from lookupsite.engine.formats.archives import listed
from lookupsite.engine.formats.blocks import Reject
from lookupsite.engine.formats.csv.writer import csv_bytes
from lookupsite.engine.formats.notes import Notes, merge_notes, notes_in_words
from lookupsite.engine.matching.format_inference import InferredFormats, merge_inferred
from lookupsite.engine.names import counted, find_name, quoted
from lookupsite.engine.plan import Plan
from lookupsite.engine.runner.misses import Share, Tally
from lookupsite.engine.runner.reports import Report, RunCounts
from lookupsite.engine.runner.specs import RunSpec
from lookupsite.engine.runner.totals import StoredTotals, Totals
from lookupsite.engine.steps.base import Counts, Spend

_MOST_OF_A_KIND = 20


class Miss(msgspec.Struct):
    rule: int
    values: list[str]
    rows: int
    weight: float
    is_default: bool = False  # an earlier rule wrote it, for want of a real value


class PartSummary(msgspec.Struct, array_like=True):
    name: str
    rows: int = 0
    encoding: str | None = None
    end: int = 0  # the position after its last record


class Summary(RunCounts):
    notices: list[str] = []
    unmatched: list[Miss] = []
    ambiguous: list[Miss] = []
    approximate: bool = False
    totals: StoredTotals | None = None
    # How the file was read, for reading it again in the same way:
    encoding: str | None = None  # of the only part, in runs of release 0.1.0
    readings: InferredFormats = {}
    parts: list[PartSummary] = []
    spend: dict[int, Spend] = {}


class Notices:
    """Collects what the user should know about a finished run, from its reports in order."""

    def __init__(self) -> None:
        self._notes: Notes = {}
        self._unreadable: Notes = {}
        self._absent: list[str] | None = None
        self._lacks_weight = True
        self._lines = self._part = 0

    def add(self, report: Report) -> None:
        if report.part != self._part:
            self._lines, self._part = 0, report.part
        merge_notes(self._notes, report.notes, self._lines)
        merge_notes(self._unreadable, report.unreadable, self._lines)
        if report.absent is not None:
            before = report.absent if self._absent is None else self._absent
            self._absent = [field for field in before if field in report.absent]
        self._lacks_weight &= report.lacks_weight
        self._lines += report.lines

    def in_words(self, plan: Plan, spec: RunSpec) -> Iterator[str]:
        layout = spec.layout
        if skipped := sum(each.skipped for each in spec.parts if each):
            place = "above the header" if layout.has_header else "at the top"
            were = "was" if skipped == 1 else "were"
            yield f"{counted(skipped, 'line')} {place} {were} skipped."
        if layout.records_path:
            yield f"The records are those in {quoted(layout.records_path)}."
        yield from spec.notices
        yield from _about_parts(spec)
        yield from notes_in_words(self._notes)
        yield from plan.notices
        absent = [each for each in self._absent or [] if not is_optional(plan.document, each)]
        for field in absent[:_MOST_OF_A_KIND]:
            yield f"No record had the field {quoted(field)}. Check its spelling, or add an alias."
        for problem, note in list(self._unreadable.items())[:_MOST_OF_A_KIND]:
            example = f"such as {quoted(note.text)} on {note.place}"
            yield f"{problem} in {counted(note.count, 'record')}, {example}."
        if self._absent is not None and self._lacks_weight and (weight := plan.document.weight):
            problem = f"The file has no field {quoted(weight)} to weigh by"
            yield f"{problem}, so misses are ranked by rows."


def _about_parts(spec: RunSpec) -> Iterator[str]:
    if empty := [spec.part_names[n] for n, layout in enumerate(spec.parts) if not layout]:
        were = "was" if len(empty) == 1 else "were"
        yield f"{counted(len(empty), 'empty part')} {were} passed over: {listed(empty)}."
    for name, first in list(spec.spellings.items())[:_MOST_OF_A_KIND]:
        yield f"The column {quoted(name)} was joined with {quoted(first)} of an earlier part."
    headers = [set(each.names) for each in spec.parts if each and each.names]
    if uneven := [n for n in spec.joined.names if any(n not in each for each in headers)]:
        yield f"Not every part has {listed(uneven)}. Rows of the other parts are empty there."


def summarize(plan: Plan, spec: RunSpec, reports: Iterable[Report]) -> Summary:
    summary = Summary(rules=[Counts(rule.name) for rule in plan.document.rules])
    unmatched: defaultdict[int, Tally] = defaultdict(Tally)
    ambiguous: defaultdict[int, Tally] = defaultdict(Tally)
    notices = Notices()
    summary.parts = [PartSummary(name) for name in spec.part_names or [""]]
    totals = plan.totals and Totals(plan.totals)
    for report in reports:
        summary.spend = report.spend
        if totals and report.totals:
            totals.add_stored(report.totals)
        for count in ("rows_in", "rows_added", "rows_out", "rows_dropped", "rows_rejected"):
            setattr(summary, count, getattr(summary, count) + getattr(report, count))
        summary.total_weight += report.total_weight
        for total, counts in zip(summary.rules, report.rules, strict=True):
            total.add(counts)
        for name, share in report.coverage.items():
            summary.coverage.setdefault(name, Share()).add(share)
        for tallies, stored in ((unmatched, report.unmatched), (ambiguous, report.ambiguous)):
            for rule, part in stored.items():
                tallies[rule].add_stored(part)
        # A report of release 0.1.0 has only one part, and does not list it.
        for number, rows in (report.part_rows or {report.part: report.rows_in}).items():
            summary.parts[number].rows += rows
        for number, end in report.part_ends.items():
            summary.parts[number].end = end
        for number, encoding in ({report.part: report.encoding} | report.part_encodings).items():
            summary.parts[number].encoding = summary.parts[number].encoding or encoding
        summary.readings = merge_inferred([summary.readings, report.readings])
        notices.add(report)
    summary.notices = list(notices.in_words(plan, spec))
    summary.totals = totals.stored(in_order=True) if totals else None
    summary.total_weight = _rounded(summary.total_weight)
    for share in summary.coverage.values():
        share.weight = _rounded(share.weight)
    summary.unmatched, summary.ambiguous = _listed(unmatched), _listed(ambiguous)
    for rule in unmatched:
        _mark_defaults(plan.document, rule, summary.unmatched)
    summary.unmatched.sort(key=lambda miss: miss.is_default)
    summary.approximate = any(
        each.approximate for each in [*unmatched.values(), *ambiguous.values()]
    )
    return summary


def ending(spec: RunSpec, reports: Sequence[Report]) -> bytes:
    """What follows the chunks' pieces."""
    return spec.result_format.writer.file_ending([(each.size, each.footer) for each in reports])


def write_rejects(
    spec: RunSpec, reports: Sequence[Report], open_piece: Callable[[int], BinaryIO], out: BinaryIO
) -> None:
    """As CSV. With several parts, the first column names the part."""
    out.write(b"part," * spec.has_parts + b"line,reason,text\n")
    before = part = 0
    for number, report in enumerate(reports):
        before, part = before if report.part == part else 0, report.part
        if report.rows_rejected:
            with open_piece(number) as piece:
                for batch in piece:
                    rejects = msgspec.json.decode(batch, type=list[Reject])
                    rows = ((str(each.line + before), each.reason, each.text) for each in rejects)
                    columns = list(map(arrays.texts, zip(*rows, strict=True)))
                    if spec.has_parts:
                        columns.insert(0, arrays.texts(spec.part_names[r.part] for r in rejects))
                    out.write(csv_bytes(columns))
        before += report.lines


def _listed(tallies: dict[int, Tally]) -> list[Miss]:
    misses = []
    for rule, tally in sorted(tallies.items()):
        keys, rows, weights = tally.largest()
        misses += [
            Miss(
                rule, [value.decode() for value in key.split(b"\xff")], int(count), _rounded(weight)
            )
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
    written = [each for rule in document.rules[:position] if rule.enabled for each in rule.outputs]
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


def _rounded(weight: float) -> float:
    """Without the noise of adding floats, so that 0.1 and 0.2 make 0.3."""
    return float(f"{weight:.13g}")
