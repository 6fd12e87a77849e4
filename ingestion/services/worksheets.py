"""Worksheets: the rows to fill in for a rule's unmatched values."""

import codecs
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from enrichment.services.edits import MOST_CHANGES
from ingestion.display import stem
from ingestion.services.unmatched import UnmatchedValue, UnmatchedValues
from lookupsite.common.limits import lookup_limits
from lookupsite.engine.columns import arrays
from lookupsite.engine.formats.csv.writer import csv_bytes
from lookupsite.engine.formats.options import Expected, FileOptions
from lookupsite.engine.formats.reader import inspect_file, what_was_read
from lookupsite.engine.formats.source import Source
from lookupsite.engine.names import find_name, free_name, quoted, suggest_name
from lookupsite.engine.tables.conflicts import locate
from lookupsite.engine.tables.rows import cleaned, whole_rows
from lookupsite.engine.tables.specs import Cells, Changeset, RowChange
from lookupsite.errors import Conflict, Refusal

# The rows that would mend one rule's misses, drafted for somebody to fill in.


MOST_NAMED = 10


@dataclass(frozen=True)
class Draft:
    """The row to fill in for one value. Where none would help, `problem` may say why."""

    cells: Cells | None = None
    problem: str = ""


class Worksheet:
    def __init__(self, gaps: UnmatchedValues, position: int | None = None) -> None:
        """With no `position`, of the rule with the largest miss."""
        if position is None:
            position = next((miss.rule for miss in gaps.unmatched()), None)
        if position is None:
            raise Conflict("This run has no unmatched values.", "nothing")
        if position not in gaps.askers:
            message = "A version that this run used has been removed. Run the file again first."
            raise Conflict(message, "version_gone")
        self.gaps, self.position, today = gaps, position, gaps.today(position)
        self.asker, self.version, self.obstacle = today.asker, today.version, today.obstacle
        self.rule, self.table, self.matched = self.asker.rule, self.asker.table, self.asker.matched

    @cached_property
    def listed(self) -> list[UnmatchedValue]:
        return self.gaps.described(self.gaps.unmatched(self.position), suggesting=False)

    @cached_property
    def answers(self) -> list[str]:
        """The columns that the rule takes its values from."""
        names = self.table.names
        given = [find_name(each.column or "", names) for each in self.rule.output] or names
        return [name for name in dict.fromkeys(given) if name and name not in self.matched]

    @cached_property
    def asked(self) -> list[str]:
        """The columns that a new row needs and that the missed value does not settle."""
        exact = (match.column for match in self.rule.match if match.op == "exact")
        # A file may spell a number or a date otherwise than the table does.
        settled = {name for name in exact if self.table.columns[name].type == "text"}
        wanted = dict.fromkeys([*self.matched, *self.version.key, *self.answers])
        return [name for name in wanted if name not in settled]

    @property
    def open_key(self) -> list[str]:
        """The columns of the lookup's key that the rule does not match on."""
        return [name for name in self.version.key if name not in self.matched]

    def check_takes_rows(self) -> None:
        if self.obstacle:
            raise Conflict(self.obstacle, "not_fixable")

    def drafts(self, gaps: Sequence[UnmatchedValue]) -> list[Draft]:
        """For each, the row that matches but is blank, or else a new one that would match."""
        drafts, key = list(map(self._draft, gaps)), self.version.key
        new = [n for n, gap in enumerate(gaps) if drafts[n].cells and gap.blank_row is None]
        extra = [name for name in self.matched if name not in key]
        if new and extra and self.version.duplicates != "keep" and not {*key} & {*self.asked}:
            columns = [self.table.columns[name] for name in key]
            _, counts = locate(self.table, columns, [drafts[n].cells or {} for n in new])
            taken = Draft(
                problem=f"The lookup has a row with this key, and another {quoted(extra[0])}. "
                "Change that row, or make the column part of the lookup's key."
            )
            for at in counts.nonzero()[0].tolist():
                drafts[new[at]] = taken
        return drafts

    def changes(self, rows: Iterable[Cells]) -> Changeset:
        """Only a row that is blank is written over. Any other clash of keys fails the version."""
        names = self.table.names
        given = [
            {find_name(n, names) or n: cell for n, cell in row.items() if cell} for row in rows
        ]
        blank = {gap.blank_row: gap for gap in self.listed if gap.blank_row is not None}
        blanks = dict(zip(blank, self.table.rows(list(blank)), strict=True))
        by_identity = {self._identity(row): number for number, row in blanks.items()}
        add: list[Cells] = []
        filled: dict[int, Cells] = {}
        clashes: list[str] = []
        for row, gaps in zip(given, self.gaps_of(given), strict=True):
            same = self._same_row(row, gaps)
            number = by_identity.get(self._identity(row), same.blank_row if same else None)
            if number is not None:
                mine = self._mine(blank[number], blanks[number], row, clashes)
                self._fill(filled.setdefault(number, {}), blanks[number], mine)
            elif same and same.mapped_row:
                self._mine(same, same.mapped_row, row, clashes)
            elif row:
                add.append(row)
        if clashes:
            raise _conflict(clashes)
        update = [RowChange(id=number, cells=cells) for number, cells in filled.items() if cells]
        if not (add or update) and any(gap.mapped_row for gap in self.listed):
            message = "There is nothing new to save. Run the file again for what is mapped by now."
            raise Refusal(message, "nothing")
        return Changeset(seen=self.version.number, add=add, update=update)

    def gaps_of(self, rows: Sequence[Cells]) -> list[list[UnmatchedValue]]:
        """For each row, the listed values that it would match."""
        found = self.asker.found_by(rows, [gap.values for gap in self.listed])
        return [[self.listed[number] for number in numbers] for numbers in found]

    def _draft(self, gap: UnmatchedValue) -> Draft:
        if gap.blank_row is not None:
            return Draft(self.table.rows([gap.blank_row])[0])
        if gap.mapped_row or not all(gap.values):
            return Draft()
        row, cells = dict.fromkeys(self.table.names, ""), self.asker.cells_for(gap.values)
        for match, cell in zip(self.rule.match, cells, strict=True):
            if cell is None:
                problem = f"it is not the kind of value that {quoted(match.column)} holds"
                return Draft(problem=f"No row can match it: {problem}.")
            if self.asker.is_empty(cell):
                return Draft(problem="No row can match it: it is a word that counts as empty.")
            row[match.column] = row[match.end_column or match.column] = cell
        return Draft(row)

    def _same_row(self, row: Cells, gaps: Sequence[UnmatchedValue]) -> UnmatchedValue | None:
        """A value that has found its row already, beside which `row` would be a second one."""
        is_exact = all(match.op == "exact" for match in self.rule.match)
        all_mapped = all(gap.mapped_row for gap in gaps)
        for gap in gaps:
            if gap.mapped_row:
                if all_mapped or self._identity(gap.mapped_row) == self._identity(row):
                    return gap
            elif is_exact and gap.blank_row is not None:
                return gap
        return None

    def _mine(self, gap: UnmatchedValue, now: Cells, row: Cells, clashes: list[str]) -> Cells:
        """The cells of `row` that are news. One that others have set since the run is a clash."""
        asker = self.gaps.askers[self.position]
        [number] = asker.rows_for([[value] for value in gap.values])
        then = asker.table.rows([number])[0] if number >= 0 else {}
        mine = {
            name: cell
            for name, cell in row.items()
            if name not in self.matched and cell not in (then.get(name), now.get(name))
        }
        clashes += [
            f"{quoted(' · '.join(gap.values))} now has {quoted(now[name])} as its {quoted(name)}, "
            f"and you have {quoted(cell)}."
            for name, cell in mine.items()
            if name in now and (gap.mapped_row or now[name] not in ("", then.get(name)))
        ]
        return mine

    def _fill(self, changed: Cells, blank: Cells, row: Cells) -> None:
        """Several values may have found the same blank row."""
        for name, cell in row.items():
            if changed.setdefault(name, cell) != cell:
                raise Refusal(
                    f"Several values share the row {quoted(blank[self.matched[0]])}, and give its "
                    f"{quoted(name)} as both {quoted(changed[name])} and {quoted(cell)}. "
                    "Give them one answer, or a row each in the lookup."
                )

    def _identity(self, row: Cells) -> Sequence[str]:
        return tuple(row.get(name, "") for name in (*self.matched, *self.version.key))


def _conflict(clashes: Sequence[str]) -> Conflict:
    more = len(clashes) - MOST_NAMED
    said = [
        "Some of these values have been mapped since the run, so nothing was saved.",
        *clashes[:MOST_NAMED],
        *([f"There are {more:,} more."] if more > 0 else []),
        "Save the rest without them, and change those rows on the lookup's page.",
    ]
    return Conflict(" ".join(said), "edit_conflict")


# A worksheet as a CSV, to be filled in elsewhere and sent back.


_SUGGESTED = 500  # of the largest misses

Key = tuple[str, ...]  # a cell for each of the rule's matches


def worksheet_response(sheet: Worksheet) -> HttpResponse:
    text = bytes(csv_bytes([arrays.texts(cells) for cells in zip(*_lines(sheet), strict=True)]))
    mark = b"" if text.isascii() else codecs.BOM_UTF8  # or Excel would misread it
    name = f"{stem(sheet.gaps.run.file_name)}-unmatched.csv"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(mark + text, "text/csv", headers=headers)


def filled_rows(sheet: Worksheet, source: Source, options: FileOptions) -> list[Cells]:
    """The rows in which somebody has given an answer. Each must be for a value of the list."""
    sheet.check_takes_rows()
    wanted, rows = sheet.answers or sheet.matched, list[Cells]()
    spellings: defaultdict[Key, list[Key]] = defaultdict(list)
    for gap in sheet.listed:
        spellings[_without_zeros(gap.values)].append(tuple(gap.values))
    repeats: Counter[Key] = Counter()
    for row in _read(sheet, source, options):
        if len(spellings.get(key := _key(sheet, row), ())) > 1:
            repeats[key] += 1
        if any(map(row.get, wanted)):
            rows.append(row)
            if len(rows) > MOST_CHANGES:
                raise Refusal(f"One save takes up to {MOST_CHANGES:,} rows.", "limit")
    strays = []
    for row, gaps in zip(rows, sheet.gaps_of(rows), strict=True):
        meant = spellings.get(key := _key(sheet, row), [])
        if not gaps and len(meant) == 1 and meant[0] != key:  # a spreadsheet has dropped its zeros
            for match, cell in zip(sheet.rule.match, meant[0], strict=True):
                if cell != row[match.column]:
                    row[match.column] = row[match.end_column or match.column] = cell
        elif not gaps or repeats[key] > 1:
            strays.append(key)
    if strays:
        raise _stray_rows(list(dict.fromkeys(strays)))
    return rows


def _key(sheet: Worksheet, row: Cells) -> Key:
    return tuple(row[match.column] for match in sheet.rule.match)


def _without_zeros(values: Iterable[str]) -> Key:
    return tuple(value.lstrip("0") or "0" if value.isdigit() else value for value in values)


def _stray_rows(keys: Sequence[Key]) -> Refusal:
    named = ", ".join(quoted(" · ".join(key)) for key in keys[:MOST_NAMED])
    more = f" and {len(keys) - MOST_NAMED:,} more" if len(keys) > MOST_NAMED else ""
    return Refusal(
        f"Nothing was saved, as it is not clear which unmatched value is meant by {named}{more}. "
        "A spreadsheet may have rewritten a long number or a date. Open the CSV with its columns "
        "as text, or take those rows out.",
        "unknown_value",
    )


def _lines(sheet: Worksheet) -> Iterator[list[str]]:
    """The lookup's columns, and after them what helps to fill them in."""
    gaps, names = sheet.gaps, sheet.table.names
    notes = ["(rows)", *([f"({gaps.weight})"] if gaps.weight else []), "(close key)"]
    yield [*names, *(free_name(note, names) for note in notes)]
    misses = gaps.unmatched(sheet.position)
    listed = gaps.described(misses[:_SUGGESTED]) + gaps.described(misses[_SUGGESTED:], False)
    for gap, draft in zip(listed, sheet.drafts(listed), strict=True):
        if row := draft.cells:
            weight = [] if gap.weight is None else [f"{gap.weight:.2f}"]
            close = " | ".join(gap.suggestion.cells) if gap.suggestion else ""
            yield [*row.values(), str(gap.rows), *weight, close]


def _read(sheet: Worksheet, source: Source, options: FileOptions) -> Iterator[Cells]:
    layout = inspect_file(source, options, lookup_limits(), Expected.columns(sheet.matched))
    headers = {name: find_name(name, layout.names) for name in sheet.table.names}
    if lacking := [name for name in sheet.matched if not headers[name]]:
        message = f"The file has no column {quoted(lacking[0])}.{what_was_read(layout)}"
        raise Refusal(f"{message} Fill in the CSV that the list downloads as.", "no_column")
    for batch in whole_rows(source, layout, lookup_limits()):
        for header, cells in batch.cells.items():
            is_known = header in headers.values() or header.startswith("(")
            if not is_known and len(arrays.content(cleaned(cells))):
                raise Refusal(
                    f"The lookup has no column {quoted(header)}, so what is under it would be "
                    f"lost. {suggest_name(header, sheet.table.names)} Rename it, or put its name "
                    "in brackets to have it passed over.",
                    "no_column",
                )
        columns = {
            name: cleaned(batch.cells[header]).to_pylist()
            for name, header in headers.items()
            if header
        }
        for row in zip(*columns.values(), strict=True):
            yield dict(zip(columns, row, strict=True))
