"""The rows that would mend one rule's misses, drafted for somebody to fill in."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from enrichment.models import LookupVersion
from enrichment.recipes import Cells, Changeset, RowChange
from ingestion.insight.gaps import Gap, Gaps
from lookupsite.errors import Conflict, Refusal
from lookupsite.tabular.names import find_name, quoted


class Worksheet:
    def __init__(self, gaps: Gaps, position: int | None = None) -> None:
        """With no `position`, of the rule with the largest miss."""
        if position is None:
            position = next((miss.rule for miss in gaps.unmatched()), None)
        if position is None:
            raise Conflict("This run has no unmatched values.", "nothing")
        if (asker := gaps.askers.get(position)) is None:
            message = "A version that this run used has been removed. Run the file again first."
            raise Conflict(message, "version_gone")
        self.gaps, self.position = gaps, position
        self.rule, self.table = asker.rule, asker.table
        used = gaps.run.snapshot.version_of(self.rule)
        assert used is not None
        self.version = LookupVersion.objects.select_related("lookup").get(id=used.version_id)

    @cached_property
    def matched(self) -> list[str]:
        columns = (name for match in self.rule.match for name in (match.column, match.end_column))
        return list(dict.fromkeys(filter(None, columns)))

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
    def obstacle(self) -> str:
        """Why new rows would not help, if they would not."""
        name = quoted(self.version.lookup.name, 200)
        if self.version.lookup.removed_at:
            return f"The lookup {name} has been removed. Restore it to add rows."
        if self.rule.version:
            pinned = f"This rule is pinned to version {self.rule.version} of {name}"
            return f"{pinned}, so new rows would not reach it. Let it follow the active version."
        return ""

    def draft(self, gap: Gap) -> Cells | None:
        """The row that matched but was blank, or else one that would match, if any could."""
        if gap.blank_row is not None:
            return self.table.rows([gap.blank_row])[0]
        cells = self.gaps.askers[self.position].cells_for(gap.values)
        if not (all(gap.values) and all(cells)):
            return None
        row = dict.fromkeys(self.table.names, "")
        for match, cell in zip(self.rule.match, filter(None, cells), strict=True):
            row[match.column] = row[match.end_column or match.column] = cell
        return row

    def changes(self, rows: Iterable[Cells]) -> Changeset:
        """Only a row that was blank is written over. Any other clash of keys fails the version."""
        gaps = self.gaps.described(self.gaps.unmatched(self.position), suggesting=False)
        numbers = sorted({gap.blank_row for gap in gaps if gap.blank_row is not None})
        blanks = {
            self._identity(row): (number, row)
            for number, row in zip(numbers, self.table.rows(numbers), strict=True)
        }
        add: list[Cells] = []
        filled: dict[int, Cells] = {}
        for row in rows:
            if blank := blanks.get(self._identity(row)):
                self._fill(filled.setdefault(blank[0], {}), blank[1], row)
            elif cells := {name: cell for name, cell in row.items() if cell}:
                add.append(cells)
        update = [RowChange(id=number, cells=cells) for number, cells in filled.items() if cells]
        return Changeset(seen=self.version.number, add=add, update=update)

    def _fill(self, changed: Cells, blank: Cells, row: Cells) -> None:
        """Several values may have found the same blank row."""
        for name, cell in row.items():
            if blank.get(name) != cell and changed.setdefault(name, cell) != cell:
                raise Refusal(
                    f"Several values share the row {quoted(blank[self.matched[0]])}, and give its "
                    f"{quoted(name)} as both {quoted(changed[name])} and {quoted(cell)}. "
                    "Give them one answer, or a row each in the lookup."
                )

    def _identity(self, row: Cells) -> Sequence[str]:
        return tuple(row.get(name, "") for name in (*self.matched, *self.version.key))
