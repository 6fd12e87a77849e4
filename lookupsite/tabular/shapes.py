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


def widen(shape: Shape, block: Block, changes: Changes, typed: bool) -> None:
    """Make `shape` hold this block's result too. Written columns stay at the right."""
    block = block.without(changes.removed)
    for name in result_names(block.names, changes):
        seen = shape.setdefault(name, ColumnShape())
        seen.written |= name in changes.written
        if typed:
            seen.hold(result_column(block, changes, name))
    for name in changes.written:
        if block.nested and name not in block.names:
            shape[name] = shape.pop(name)
