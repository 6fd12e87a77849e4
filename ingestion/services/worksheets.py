"""Worksheets: the rows to fill in for a rule's unmatched values, and saving them as a version."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import transaction

from enrichment.services.edits import edit_rows
from ingestion.display import stem
from ingestion.models import Fix
from ingestion.services.runs import input_of, pipeline_of
from ingestion.services.unmatched import RunAnalysis, UnmatchedValue
from lookupsite.engine.names import counted, find_name, quoted
from lookupsite.engine.tables.conflicts import locate
from lookupsite.engine.tables.specs import Cells, Changeset, RowChange
from lookupsite.errors import Conflict, Refusal
from lookupsite.jobs.queue import enqueue

MOST_NAMED = 10


@dataclass(frozen=True)
class Draft:
    """The row to fill in for one value. Where none would help, `problem` may say why."""

    cells: Cells | None = None
    problem: str = ""


class Worksheet:
    def __init__(self, analysis: RunAnalysis, position: int | None = None) -> None:
        """With no `position`, of the rule with the largest miss."""
        if position is None:
            position = analysis.default_position(analysis.unmatched())
        if position is None:
            raise Conflict("This run has no unmatched values.", "nothing")
        if position not in analysis.testers:
            message = "A version that this run used has been removed. Run the file again first."
            raise Conflict(message, "version_gone")
        self.analysis, self.position, today = analysis, position, analysis.today(position)
        self.tester, self.version, self.obstacle = today.tester, today.version, today.obstacle
        self.file_name = f"{stem(analysis.run.file_name)}-unmatched.csv"
        self.rule, self.table = self.tester.rule, self.tester.table
        self.matched = self.rule.matched_columns

    @cached_property
    def listed(self) -> list[UnmatchedValue]:
        return self.analysis.described(self.analysis.unmatched(self.position), suggesting=False)

    @cached_property
    def answers(self) -> list[str]:
        """The columns that the rule takes its values from."""
        names = self.table.names
        given = [find_name(each.column or "", names) for each in self.rule.output] or names
        return [name for name in dict.fromkeys(given) if name and name not in self.matched]

    @cached_property
    def asked(self) -> list[str]:
        """The columns that a new row needs and that the missed value does not give."""
        exact = (match.column for match in self.rule.match if match.op == "exact")
        # A file may spell a number or a date otherwise than the table does.
        given = {name for name in exact if self.table.columns[name].type == "text"}
        share = filter(None, [find_name(self.rule.share or "", self.table.names)])
        wanted = dict.fromkeys([*self.matched, *self.version.key, *self.answers, *share])
        return [name for name in wanted if name not in given]

    @property
    def open_key(self) -> list[str]:
        """The columns of the lookup's key that the rule does not match on."""
        return [name for name in self.version.key if name not in self.matched]

    def check_takes_rows(self) -> None:
        if self.obstacle:
            raise Conflict(self.obstacle, "not_fixable")

    def drafts(self, entries: Sequence[UnmatchedValue]) -> list[Draft]:
        """For each, the row that matches but is blank, or else a new one that would match."""
        drafts, key = list(map(self._draft, entries)), self.version.key
        new = [n for n, entry in enumerate(entries) if drafts[n].cells and entry.blank_row is None]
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
        blank = {entry.blank_row: entry for entry in self.listed if entry.blank_row is not None}
        blanks = dict(zip(blank, self.table.rows(list(blank)), strict=True))
        by_identity = {self._identity(row): number for number, row in blanks.items()}
        add: list[Cells] = []
        filled: dict[int, Cells] = {}
        clashes: list[str] = []
        for row, entries in zip(given, self.entries_for(given), strict=True):
            same = self._same_row(row, entries)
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
        if not (add or update) and any(entry.mapped_row for entry in self.listed):
            message = "There is nothing new to save. Run the file again for what is mapped by now."
            raise Refusal(message, "nothing")
        return Changeset(seen=self.version.number, add=add, update=update)

    def entries_for(self, rows: Sequence[Cells]) -> list[list[UnmatchedValue]]:
        """For each row, the listed values that it would match."""
        found = self.tester.found_by(rows, [entry.values for entry in self.listed])
        return [[self.listed[number] for number in numbers] for numbers in found]

    def _draft(self, entry: UnmatchedValue) -> Draft:
        if entry.blank_row is not None:
            return Draft(self.table.rows([entry.blank_row])[0])
        if entry.mapped_row or not all(entry.values):
            return Draft()
        row, cells = dict.fromkeys(self.table.names, ""), self.tester.cells_for(entry.values)
        for match, cell in zip(self.rule.match, cells, strict=True):
            if cell is None:
                problem = f"it is not the kind of value that {quoted(match.column)} holds"
                return Draft(problem=f"No row can match it: {problem}.")
            if self.tester.is_empty(cell):
                return Draft(problem="No row can match it: it is a word that counts as empty.")
            row[match.column] = row[match.end_column or match.column] = cell
        return Draft(row)

    def _same_row(self, row: Cells, entries: Sequence[UnmatchedValue]) -> UnmatchedValue | None:
        """A value that has found its row already, beside which `row` would be a second one."""
        is_exact = all(match.op == "exact" for match in self.rule.match)
        all_mapped = all(entry.mapped_row for entry in entries)
        for entry in entries:
            if entry.mapped_row:
                if all_mapped or self._identity(entry.mapped_row) == self._identity(row):
                    return entry
            elif is_exact and entry.blank_row is not None:
                return entry
        return None

    def _mine(self, entry: UnmatchedValue, now: Cells, row: Cells, clashes: list[str]) -> Cells:
        """The cells of `row` that are news. One that others have set since the run is a clash."""
        tester = self.analysis.testers[self.position]
        [number] = tester.rows_for([[value] for value in entry.values])
        then = tester.table.rows([number])[0] if number >= 0 else {}
        mine = {
            name: cell
            for name, cell in row.items()
            if name not in self.matched and cell not in (then.get(name), now.get(name))
        }
        clashes += [
            f"{quoted(' · '.join(entry.values))} now has {quoted(now[name])} as its "
            f"{quoted(name)}, and you have {quoted(cell)}."
            for name, cell in mine.items()
            if name in now and (entry.mapped_row or now[name] not in ("", then.get(name)))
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


def fix_and_rerun(
    sheet: Worksheet, rows: Iterable[Cells], typed: dict[str, Any] | None = None
) -> Fix:
    run, lookup = sheet.analysis.run, sheet.version.lookup
    pipeline_of(run).refuse_if_paused()
    input_of(run)
    sheet.check_takes_rows()
    if not len(changes := sheet.changes(rows)):
        raise Refusal("There is nothing to save. Fill in at least one row.", "nothing")
    with transaction.atomic():
        description = f"Mapped {counted(len(changes), 'value')} that {run.file_name} missed"
        fix = Fix.objects.create(
            run=run,
            position=sheet.position,
            version=edit_rows(lookup, changes, description),
            rows=len(changes),
            typed=typed or {},
        )
        enqueue("runs.fix", fix.id, serial=lookup.id)  # so it waits until the version is built
    return fix
