"""The columns of a result, for the formats that must know them before the first record."""

from dataclasses import dataclass, field
from typing import TypeAlias

from lookupsite.tabular import arrays
from lookupsite.tabular.blocks import Block, Changes, result_columns
from lookupsite.tabular.column import ABSENT, NULL, NUMBER
from lookupsite.tabular.values.numbers import WHOLE, number_widths, parse_numbers


@dataclass
class ColumnShape:
    kinds: set[int] = field(default_factory=set)
    width: int = WHOLE  # what its widest number needs
    written: bool = False


Shape: TypeAlias = dict[str, ColumnShape]


def widen(shape: Shape, block: Block, changes: Changes) -> None:
    """Make `shape` hold this block's result too. Written columns stay at the right."""
    for name, column in result_columns(block, changes).items():
        seen = shape.setdefault(name, ColumnShape())
        seen.kinds |= set(column.kinds.tobytes()) - {ABSENT, NULL}
        seen.written |= name in changes.written
        if NUMBER in seen.kinds:
            numbers = parse_numbers(arrays.only(column.plain, column.kinds == NUMBER))
            seen.width = int(number_widths(numbers).max(initial=seen.width))
    for name in (
        [name for name in changes.written if name not in block.names] if block.nested else ()
    ):
        shape[name] = shape.pop(name)
