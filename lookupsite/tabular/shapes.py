"""The columns of a result, for the formats that must know them before the first record."""

from dataclasses import dataclass, field
from typing import TypeAlias

from lookupsite.tabular import arrays
from lookupsite.tabular.blocks import Block, Changes, result_column, result_names
from lookupsite.tabular.column import ABSENT, NULL, NUMBER, Column
from lookupsite.tabular.values.numbers import WHOLE, number_widths, parse_numbers


@dataclass
class ColumnShape:
    kinds: set[int] = field(default_factory=set)
    width: int = WHOLE  # what its widest number needs
    written: bool = False

    def hold(self, column: Column) -> None:
        self.kinds |= set(column.kinds.tobytes()) - {ABSENT, NULL}
        if NUMBER in self.kinds:
            numbers = parse_numbers(arrays.only(column.plain, column.kinds == NUMBER))
            self.width = int(number_widths(numbers).max(initial=self.width))


Shape: TypeAlias = dict[str, ColumnShape]


class ShapeSurvey:
    """Sees the result of every block. What it gives does not depend on where they were cut."""

    def __init__(self, typed: bool) -> None:
        self._typed = typed
        self._columns: Shape = {}
        self._read: dict[str, None] = {}
        self._written: list[str] = []

    @property
    def shape(self) -> Shape:
        """The input's columns in the order first seen, and then the new ones in rule order."""
        return {name: self._columns[name] for name in [*self._read, *self._written]}

    def add(self, block: Block, changes: Changes) -> None:
        block = block.without(changes.removed)
        self._read |= {name: None for name in block.names if name not in changes.removed}
        at = 0
        for name in changes.written:
            if name not in self._written:
                self._written.insert(at, name)
            at = self._written.index(name) + 1
        for name in result_names(block.names, changes):
            seen = self._columns.setdefault(name, ColumnShape())
            seen.written |= name in changes.written
            if self._typed:
                seen.hold(result_column(block, changes, name))
