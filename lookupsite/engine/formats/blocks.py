"""Blocks of records, the changes that rules make to them, and the columns of a result."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.cell_spans import CellSpans
from lookupsite.engine.columns.column import NUMBER, OBJECT, TEXT, Column, encode, overlay
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.names import find_name
from lookupsite.engine.values.numbers import WHOLE, number_widths


class Reject(msgspec.Struct, array_like=True):
    line: int
    reason: str
    text: str
    part: int = 0


class BlockPosition(NamedTuple):
    """Where a block is: a point from which reading can start, and the blocks to pass from there."""

    position: int
    lines: int
    passed: int = 0
    part: int = 0


class Block(ABC):
    names: list[str]
    lines: Array  # where each record starts
    rejects: Sequence[Reject] = ()
    layout: Layout | None = None  # of its file
    source: Source | None = None
    limits = Limits()
    may_lack_fields = False  # since the run's JSON parts may bring them
    nested = False  # JSON records, which have paths and need not have the same fields

    @property
    def size(self) -> int:
        return len(self.lines)

    @abstractmethod
    def column(self, name: str) -> Column: ...

    def cells(self, name: str) -> Text:
        return self.column(name).cells()

    def load_columns(self) -> None:  # noqa: B027
        """Hear that every column will be asked for, since one pass may get them all."""

    def load_fields(self, names: Iterable[str]) -> None:  # noqa: B027
        """Hear that rules will read these, while on a thread that has time to get them."""

    def cell_spans(self, names: Sequence[str]) -> CellSpans | None:
        """Those of its columns, if they can be left where they lie in the file's text."""
        return None

    def field(self, name: str) -> Column:
        """The column that a rule means by `name`."""
        return self.column(name)

    def path_of(self, field: str) -> str | None:
        """`field` as a path into a Parquet map or struct, with the column's own name."""
        parents = self.layout.nested_names if self.layout else []
        for dot in reversed([at for at, letter in enumerate(field) if letter == "."]):
            if parents and (parent := find_name(field[:dot], parents)):
                return parent + field[dot:]
        return None

    def struct_field(self, name: str, path: str) -> Column | None:
        """What a path leads to in a nested column, if that can be told without its JSON."""
        return None

    def has(self, name: str) -> Mask:
        """The records in which that field is not absent."""
        return self.field(name).present

    def without(self, names: Sequence[str]) -> "Block":
        """The block less the nested fields among `names`."""
        return self

    def position(self) -> BlockPosition | None:
        """Where to find it again, if that is not where the cursor stood after the block before."""
        return None

    def as_read(self) -> "Block":
        """The block without the columns of other parts, for a writer that copies its bytes."""
        return self

    def loaded(self) -> "Block":
        """The block with all that it needs, so that its file can be closed."""
        return self


class ColumnBlock(Block):
    def __init__(self, columns: dict[str, Column], lines: Array) -> None:
        self.columns, self.names, self.lines = columns, list(columns), lines

    def column(self, name: str) -> Column:
        return self.columns[name]


@dataclass(frozen=True)
class Changes:
    """What the rules did to a block.

    `rows` is the input row of each output row, in order: one that is left out is dropped, and one
    that is repeated is split. None is every row, once. `written` and `chosen` go by output row, so
    the parts of a split row can differ. A written column is absent where it changes nothing.
    """

    written: dict[str, Column] = field(default_factory=dict)
    removed: Sequence[str] = ()
    rows: Array | None = None
    # Only JSON records can tell these apart:
    chosen: Mask | None = None  # the others keep their removed fields
    literal: frozenset[str] = frozenset()  # written names whose dots are not a path

    def input_rows(self, block: Block) -> Array:
        return np.arange(block.size) if self.rows is None else self.rows

    def take(self, positions: Array) -> "Changes":
        """With only the output rows at `positions`, which may repeat."""
        return replace(
            self,
            written={name: column.at(positions) for name, column in self.written.items()},
            rows=positions if self.rows is None else self.rows[positions],
            chosen=None if self.chosen is None else self.chosen[positions],
        )

    def equals(self, other: "Changes") -> bool:
        mine, theirs = (None if c.rows is None else c.rows.tobytes() for c in (self, other))
        if list(self.written) != list(other.written) or mine != theirs:
            return False
        pairs = zip(self.written.values(), other.written.values(), strict=True)
        return all(
            one.cells().equals(two.cells())
            and np.array_equal(one.kinds[one.codes], two.kinds[two.codes])
            for one, two in pairs
        )


def check_cells(column: Column, lines: Array, limits: Limits) -> None:
    if (sizes := arrays.lengths(column.values)).max(initial=0) > limits.cell_bytes:
        raise limits.oversized_cell(int(lines[sizes[column.codes].argmax()]))


def block_of(
    names: Sequence[str], rows: Sequence[Sequence[str]], layout: Layout | None = None
) -> Block:
    columns = {name: encode(arrays.texts(row[n] for row in rows)) for n, name in enumerate(names)}
    block = ColumnBlock(columns, np.arange(1, len(rows) + 1))
    block.layout = layout
    return block


def result_names(names: Sequence[str], changes: Changes) -> list[str]:
    everything = dict.fromkeys([*names, *changes.written])
    return [name for name in everything if name not in changes.removed]


def result_column(block: Block, changes: Changes, name: str) -> Column:
    written = changes.written.get(name)
    if written is not None and not (block.nested or name in block.names):
        return written
    read = block.column(name) if written is None else block.field(name)
    read = read if changes.rows is None else read.at(changes.rows)
    return read if written is None else overlay(read, written)


def result_columns(block: Block, changes: Changes) -> dict[str, Column]:
    (block := block.without(changes.removed)).as_read().load_columns()
    return {
        name: result_column(block, changes, name) for name in result_names(block.names, changes)
    }


@dataclass
class ColumnShape:
    """A column of a result, for the formats that must know it before the first record."""

    kinds: set[int] = field(default_factory=set)
    width: int = WHOLE  # what its widest number needs
    written: bool = False
    is_declared: bool = False  # the pipeline gives its type, whatever the input's was
    # Of a column that is stored as decimals: amounts, or numbers that a float would round. A writer
    # raises them if they fall short, and its piece is then void.
    digits: int = 38
    places: int | None = None

    def copy(self) -> "ColumnShape":
        (copied := ColumnShape(**vars(self))).kinds = set(self.kinds)
        return copied

    def hold(self, column: Column) -> None:
        present = column.kinds.tobytes()
        self.kinds |= {kind for kind in range(TEXT, OBJECT + 1) if kind in present}
        if NUMBER in present:
            numbers = arrays.only(column.plain, column.kinds == NUMBER)
            column.cache["width"] = width = int(number_widths(numbers).max())
            self.width = max(self.width, width)


Shape: TypeAlias = dict[str, ColumnShape]


@dataclass
class ShapeSurvey:
    """Sees the result of every block. What it gives does not depend on where they were cut."""

    typed: bool
    blank_is_text: bool = False  # the type of a column with no values, unless a schema gives one
    columns: Shape = field(default_factory=dict)
    read: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)

    @property
    def shape(self) -> Shape:
        """The input's columns in the order first seen, and then the new ones in rule order."""
        return {name: self.columns[name].copy() for name in [*self.read, *self.written]}

    def __deepcopy__(self, _: object) -> "ShapeSurvey":
        """Quicker than the usual way, since a run does it for every block."""
        columns = {name: each.copy() for name, each in self.columns.items()}
        return replace(self, columns=columns, read=[*self.read], written=[*self.written])

    def agrees(self, other: "ShapeSurvey") -> bool:
        """Whether both give the same file."""
        unseen = {TEXT} if self.blank_is_text else set()
        mine, theirs = self.shape, other.shape
        for each in (*mine.values(), *theirs.values()):
            each.kinds = each.kinds or unseen
        return list(mine.items()) == list(theirs.items())

    def add(self, block: Block, changes: Changes) -> None:
        block = block.without(changes.removed)
        self._add_names([n for n in block.names if n not in changes.removed], changes.written)
        for name in result_names(block.names, changes):
            seen = self.columns.setdefault(name, ColumnShape())
            seen.written |= name in changes.written
            if self.typed:
                seen.hold(result_column(block, changes, name))

    def merge(self, later: "ShapeSurvey") -> None:
        self._add_names(later.read, later.written)
        for name, each in later.columns.items():
            seen = self.columns.setdefault(name, ColumnShape())
            seen.kinds |= each.kinds
            seen.written, seen.width = seen.written or each.written, max(seen.width, each.width)

    def _add_names(self, read: Iterable[str], written: Iterable[str]) -> None:
        self.read = list(dict.fromkeys([*self.read, *read]))
        at = 0
        for name in written:
            if name not in self.written:
                self.written.insert(at, name)
            at = self.written.index(name) + 1
