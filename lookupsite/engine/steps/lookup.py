"""The lookup rule: find each record's row in a table, and write cells of that row to fields."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from datetime import UTC, datetime

import numpy as np
from msgspec.structs import replace

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.codes import pick
from lookupsite.engine.columns.column import Column
from lookupsite.engine.documents.document import Document, LookupRule, Match
from lookupsite.engine.matching.inputs import A_DATE, Input, Late, Unreadable, constant_input
from lookupsite.engine.matching.matcher import Matcher
from lookupsite.engine.matching.proposals import resolve_matches
from lookupsite.engine.matching.queries import Elements, Queries, elements_of, queries_of
from lookupsite.engine.matching.registry import CASELESS_OPERATORS, OPERATORS
from lookupsite.engine.matching.version_table import Tables
from lookupsite.engine.names import find_name, quoted
from lookupsite.engine.steps.base import Effect, Lookups, RuleReport, Step
from lookupsite.engine.steps.fields import Fields, Written
from lookupsite.engine.steps.outputs import OutputValues, fold_lists
from lookupsite.engine.tables.table import Table
from lookupsite.engine.values.text import clean, normalize
from lookupsite.errors import Refusal

_THREADS = 4
MOST_ROWS = 20  # in an explanation
_PICKED = {
    "all": "each gives its value",
    "first": "the earliest is taken",
    "best": "the best is taken",
    "split": "the best are taken",
}


class LookupStep(Step[LookupRule]):
    def __init__(self, rule: LookupRule, document: Document, tables: Tables) -> None:
        self.version = version = tables(rule)
        self.rule = rule = resolve_matches(rule, version)
        self._document, table = document, version.table
        self.outputs = outputs = rule.outputs_from(table.names)
        names = [output.column and find_name(output.column, table.names) for output in outputs]
        self.notices = [
            f"Rule {quoted(rule.name)}: {version} has no column {quoted(output.column)}, "
            "so it counted as empty."
            for output, name in zip(outputs, names, strict=True)
            if output.column and not name
        ]
        self._outputs = [
            OutputValues(table, output, name, document)
            for output, name in zip(outputs, names, strict=True)
        ]
        self._constants = [
            None if m.value is None else constant_input([m.value], document) for m in rule.match
        ]
        self._set_now(datetime.now(UTC))
        self.matcher = Matcher(table, rule, document, list(filter(None, names)))
        for match, needed in zip(rule.match, self.matcher.needs, strict=True):
            if match.now and needed != A_DATE:
                raise Refusal(
                    f"“now” is compared with dates, and column {quoted(match.column)} has none. "
                    "Give it the type date or datetime, and use the operator range or exact."
                )
        if any(self._constants):  # a constant that cannot be read is refused now
            blank = constant_input([""], document)
            self.matcher.pick_all(queries_of([each or blank for each in self._constants], 1)[0])

    @classmethod
    def resolve(cls, rule: LookupRule, document: Document, tables: Tables) -> LookupRule:
        """Builds no index, which on a large table is left to a job."""
        for op in (match.op for match in rule.match):
            if op is not None and op not in OPERATORS:
                raise Refusal(f"The operator {quoted(op)} is not one of {', '.join(OPERATORS)}.")
        if not rule.enabled:
            return rule
        version = tables(rule)
        outputs = [replace(o, column=o.column and version.column(o.column)) for o in rule.output]
        return replace(resolve_matches(rule, version), lookup=version.name, output=outputs)

    def apply(self, fields: Fields, active: Mask | None) -> Effect:
        queries, of_record, elements = self._queries(inputs := self._inputs(fields), fields.size)
        if self.rule.pick == "all":
            owners, rows = self.matcher.pick_all(queries)
            hit = np.bincount(owners, minlength=queries.size) > 0
            tied = np.zeros(queries.size, bool)
            values = _held(output.lists(owners, rows, queries.size) for output in self._outputs)
        else:
            rows, tied = self.matcher.pick_one(queries)
            hit, values = rows >= 0, _held(output.at(rows) for output in self._outputs)
        reals = [real for _, real in values]
        matched, ambiguous = hit, tied
        if elements:
            size = len(elements.counts)
            matched, ambiguous = (
                np.bincount(elements.owners, each, size) > 0 for each in (hit, tied)
            )
            values = [fold_lists(column, real, elements) for column, real in values]
        writes = self._write(fields, values, of_record, active)
        found = Lookups(
            queries=queries,
            of_record=of_record,
            owners=elements.owners if elements else None,
            matched=matched,
            ambiguous=ambiguous,
            hit=hit,
            tied=tied,
            real=reals,
            explicit=bool(self.rule.output),
        )
        return Effect(active, writes, found, unreadable=self._unreadable(inputs, found, active))

    def at(self, now: datetime) -> "LookupStep":
        (step := copy(self))._set_now(now)
        return step

    def _set_now(self, now: datetime) -> None:
        moment = now.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        self._constants = [
            constant_input([moment], self._document) if match.now else constant
            for match, constant in zip(self.rule.match, self._constants, strict=True)
        ]

    def _inputs(self, fields: Fields) -> list[Input]:
        return [
            constant or fields.read(match.field or "")
            for match, constant in zip(self.rule.match, self._constants, strict=True)
        ]

    @staticmethod
    def _queries(inputs: list[Input], size: int) -> tuple[Queries, Array, Elements | None]:
        queries, of_record = queries_of(inputs, size)
        elements = elements_of(queries) if any(given.has_lists for given in inputs) else None
        return elements.queries if elements else queries, of_record, elements

    def _write(
        self, fields: Fields, values: list[tuple[Column, Mask]], codes: Array, active: Mask | None
    ) -> list[Written]:
        by_content: dict[tuple[str, bytes], Array] = {}

        def by_record(by_query: Array) -> Array:
            """Most outputs are blank for the same queries, and can share one array."""
            if len(values) == 1 or len(codes) < 4 * len(by_query):
                return pick(by_query, codes)
            if (key := (by_query.dtype.str, by_query.tobytes())) not in by_content:
                by_content[key] = pick(by_query, codes)
            return by_content[key]

        return [
            fields.write(
                each.output.field,
                column.with_codes(by_record(column.codes)),
                by_record(real),
                active,
                each.output.write if self.rule.output else None,
            )
            for each, (column, real) in zip(self._outputs, values, strict=True)
        ]

    def _unreadable(
        self, inputs: list[Input], found: Lookups, active: Mask | None
    ) -> list[Unreadable]:
        """With the dates that a row with no end matched only because the table is out of date."""
        noted = [
            each
            for given, needed, constant in zip(
                inputs, self.matcher.needs, self._constants, strict=True
            )
            for each in ([] if constant or found.hit.all() else given.unreadable(needed))
        ]
        for number, start, late in self.matcher.beyond_last_start(inputs):
            if not self._constants[number]:
                records = late.take(inputs[number].column.codes) & found.matched.take(
                    found.of_record
                )
                noted.append(Late(inputs[number], f"{self.version}, {start}", records))
        return [each.among(active) for each in noted]

    def blank_report(self) -> RuleReport:
        return RuleReport(self.rule.name, "skipped", self.version.number, lookup=self.version.name)

    def explain(self, report: RuleReport, effect: Effect, record: int) -> str:
        found = effect.lookups
        assert found
        owner = found.of_record[record]
        queries = (
            np.array([owner]) if found.owners is None else (found.owners == owner).nonzero()[0]
        )
        report.outcome = "matched" if found.matched[owner] else "unmatched"
        # Of a list, the first element that matched is shown.
        for query in queries.tolist():
            report.inputs = [cells[0].as_py() for cells in found.queries.cells(np.array([query]))]
            if rows := self.matcher.ranked_rows(found.queries, query, MOST_ROWS):
                report.row, *report.losers = self.version.table.rows(rows)
                return self._why_picked(len(rows), bool(found.tied[query]))
        if not len(queries):
            return "The list is empty."
        return self._why_missed(found.queries, int(queries[-1]), report.inputs)

    def _why_picked(self, rows: int, tied: bool) -> str:
        if rows == 1:
            return "One row matches."
        more = " or more" if rows == MOST_ROWS else ""
        tie = (
            " It ties with a row that has other values, and wins by being earlier." if tied else ""
        )
        return f"{rows}{more} rows match, and {_PICKED[self.rule.pick]}.{tie}"

    def _why_missed(self, queries: Queries, query: int, inputs: list[str]) -> str:
        pairs = list(zip(self.rule.match, inputs, strict=True))
        if empty := next((match.field for match, value in pairs if not value), None):
            return f"{empty} is empty or missing, and no row matches an empty value."
        if row := _match_in_any_case(self.rule, self.version.table, self._document, queries, query):
            cells = ", ".join(quoted(row[match.column]) for match in self.rule.match)
            problem = f"Only letter case stands in the way: the table has {cells}."
            return f"{problem} Turn on ignore_case."
        tests = " and ".join(
            f"{quoted(value)} {OPERATORS[match.op or ''].label} {match.column}"
            + (f" to {match.end_column}" if match.end_column else "")
            for match, value in pairs
        )
        return f"There is no row in which {tests}."


def _held(outputs: Iterable[tuple[Column, Mask]]) -> list[tuple[Column, Mask]]:
    """Each output may be within the limit on size, and all of them far beyond it."""
    held, size = [], 0
    for column, real in outputs:
        arrays.check_room(size := size + column.values.get_total_buffer_size())
        held.append((column, real))
    return held


def in_any_case(rule: LookupRule) -> LookupRule:
    folded = [replace(m, ignore_case=m.op not in CASELESS_OPERATORS) for m in rule.match]
    return replace(rule, match=folded)


def _match_in_any_case(
    rule: LookupRule, table: Table, document: Document, queries: Queries, query: int
) -> dict[str, str] | None:
    """The row that only letter case kept from matching.

    One pass over a large table is far quicker than a second index of it.
    """
    values = queries.cells(np.array([query]))
    if not any(map(_case_counts, rule.match, values)):
        return None
    rule = in_any_case(rule)
    for match, value in zip(rule.match, values, strict=True):
        if not (table := _shortlist(table, match, value)).size:
            return None
    try:
        rows = Matcher(table, rule, document, []).ranked_rows(queries, query, 1)
    except Refusal:  # the few rows that are left may not show the format of their bounds
        return None
    return table.rows(rows)[0] if rows else None


def _case_counts(match: Match, value: Text) -> bool:
    text = value[0].as_py()
    has_letters = text.lower() != text.upper()
    return has_letters and not match.ignore_case and match.op not in CASELESS_OPERATORS


def _shortlist(table: Table, match: Match, value: Text) -> Table:
    could_match = OPERATORS[match.op or ""].could_match
    if could_match is None or match.as_number or table.columns[match.column].type != "text":
        return table
    cells, wanted = table.cells[match.column], normalize(value, fold=True)[0].as_py()

    def kept_in(rows: slice) -> Mask:
        return could_match(normalize(clean(cells[rows]), fold=True), wanted)

    with ThreadPoolExecutor(_THREADS) as threads:
        kept = list(threads.map(kept_in, spool.row_slices(cells)))
    rows = np.concatenate([np.zeros(0, bool), *kept]).nonzero()[0]
    columns = [spool.take_many(each, rows) for each in table.cells.values()]
    return Table(list(table.columns.values()), columns, table.empty_values)
