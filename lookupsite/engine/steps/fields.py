"""The fields of a block, as each rule finds them: with what earlier rules wrote."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Self

import numpy as np

from lookupsite.engine.columns.arrays import Array, Mask
from lookupsite.engine.columns.codes import pick
from lookupsite.engine.columns.column import ABSENT, NOTHING, Column, constant, overlay, pool
from lookupsite.engine.documents.document import Document, Write
from lookupsite.engine.documents.field_names import aliases_of, is_optional, writer_of
from lookupsite.engine.formats.blocks import Block, Changes
from lookupsite.engine.formats.json.block import JsonBlock, field_inside, json_records
from lookupsite.engine.formats.json.objects import Objects
from lookupsite.engine.formats.json.paths import splits
from lookupsite.engine.matching.format_inference import FormatInference
from lookupsite.engine.matching.inputs import Input
from lookupsite.engine.names import alike_names, find_name, quoted, suggest_name
from lookupsite.errors import Refusal


@dataclass(frozen=True)
class Written:
    """One rule's mark on one field."""

    name: str
    column: Column
    real: Mask  # records whose value is neither a default nor a blank, even if it was not written
    blocked: Mask | None = None  # records that `if_empty` left alone

    def at(self, records: Array) -> "Written":
        blocked = None if self.blocked is None else pick(self.blocked, records)
        return Written(self.name, self.column.at(records), pick(self.real, records), blocked)


class Fields(ABC):
    """Reads and writes fields by the names that rules use. `fields_of` picks the subclass."""

    def __init__(self, block: Block, document: Document, inference: FormatInference) -> None:
        self.block, self.document, self.inference = block, document, inference
        self.size = block.size
        self.rows: Array | None = None  # the block's row of each record, once some were split
        self.kept: Mask | None = None  # the records that no rule has dropped
        self.as_read: dict[
            str, Input
        ] = {}  # the fields that were read before anything changed them
        self.written: dict[str, Column] = {}
        self.literal: set[str] = set()  # written names that are keys, even with a dot in them
        self.used: dict[str, str] = {}  # the header that each field was read from
        self._originals: dict[str, Column] = {}
        self._inputs: dict[str, Input] = {}

    @abstractmethod
    def name_of(self, field: str) -> str | None:
        """The column that `field` means."""

    @abstractmethod
    def is_in_block(self, field: str) -> bool:
        """Whether some record brought the field, under any of its names."""

    @abstractmethod
    def _current(self, name: str) -> Column: ...

    @abstractmethod
    def _add(self, names: Iterator[str], column: Column) -> str:
        """Write under the first of `names` that is free, and say which that was."""

    def read(self, field: str) -> Input:
        if (name := self.name_of(field)) is None:
            may_lack = self.block.may_lack_fields or is_optional(self.document, field)
            if not may_lack or alike_names(field, self.block.names):  # if so, it is ambiguous
                raise self._missing(field)
            absent = constant("", self.size, ABSENT)
            return Input(field, absent, self.inference, self.document.empty_values)
        if name not in self._inputs:
            column = self._current(name)
            self._inputs[name] = Input(name, column, self.inference, self.document.empty_values)
            if name in self._originals:
                self.used[field] = name
            if self.rows is None and name not in self.written:
                self.as_read[name] = self._inputs[name]
        return self._inputs[name]

    @property
    def lines(self) -> Array:
        return self._by_record(self.block.lines)

    @property
    def decimal_mark(self) -> str:
        """For the numbers that rules work out. Only CSV has any but the point."""
        layout = self.block.layout
        return self.inference.decimal_mark if layout and layout.delimiter else "."

    def original(self, name: str) -> Column | None:
        """A field that was read, as the input had it."""
        return self._originals.get(name)

    def repeat(self, records: Array) -> None:
        """Go on with those records, of which a split repeats some."""
        self.rows, self.size = records if self.rows is None else self.rows[records], len(records)
        self.kept = None if self.kept is None else pick(self.kept, records)
        self.written = {name: each.at(records) for name, each in self.written.items()}
        self._originals = {name: each.at(records) for name, each in self._originals.items()}
        self._inputs = {name: each.at(records) for name, each in self._inputs.items()}

    def copy(self) -> Self:
        """To write to, while these stay as they are."""
        other = copy.copy(self)
        other.written, other._inputs = dict(self.written), dict(self._inputs)
        return other

    def write(
        self, field: str, column: Column, real: Mask, active: Mask | None, mode: Write | None
    ) -> Written:
        """With no `mode` nothing is overwritten: a name that is taken becomes `name_2`."""
        column = where(column, active)
        if mode is None:
            names = (field if number == 1 else f"{field}_{number}" for number in count(1))
            return Written(self._add(names, column), column, real)
        name, blocked = self.name_of(field), None
        if name and mode == "if_empty":
            blocked = is_filled(self.read(field)).take(self.read(field).column.codes)
            column = where(column, ~blocked)
        self._overwrite(name or field, column)
        return Written(name or field, column, real, blocked)

    def removed(self) -> list[str]:
        """The names that `remove_fields` takes out of the result."""
        return [n for field in self.document.remove_fields for n in (field, *self._aliases(field))]

    def _missing(self, field: str) -> Refusal:
        problem = f"The file has no field {quoted(field)}."
        if writer := writer_of(self.document, field):
            cause = "runs too late. Move it up" if writer.enabled else "is off. Switch it on"
            return Refusal(
                f"{problem} The rule {quoted(writer.name)} writes it, but {cause}.", "no_field"
            )
        nearest = suggest_name(field, self.block.names)
        fix = "Rename one, or add an alias. If a rule should write it, add that rule first."
        fix += " If files may lack it, add it to the pipeline's optional_fields."
        return Refusal(f"{problem} {nearest} {fix}", "no_field", field=field)

    def _by_record(self, by_row: Array) -> Array:
        return by_row if self.rows is None else by_row.take(self.rows)

    def _aliases(self, field: str) -> list[str]:
        return aliases_of(self.document, field)

    def _with_writes(self, name: str, read: Callable[[str], Column]) -> Column:
        if name not in self._originals:
            column = read(name)
            self._originals[name] = column if self.rows is None else column.at(self.rows)
        original = self._originals[name]
        return overlay(original, self.written[name]) if name in self.written else original

    def _overwrite(self, name: str, column: Column) -> None:
        self._put(name, column)

    def _put(self, name: str, column: Column) -> None:
        self.written[name] = overlay(self.written[name], column) if name in self.written else column
        self._inputs.pop(name, None)
        if self.document.aliases:
            self._inputs.clear()


class FlatFields(Fields):
    """The columns of a table: all records have the same ones, and names are matched loosely."""

    def name_of(self, field: str) -> str | None:
        if field in self.written or field in self.block.names:
            return field
        names, wanted = self._names(), [field, *self._aliases(field)]
        alike = filter(None, (find_name(name, names) for name in wanted))
        found = next((name for name in wanted if name in names), None) or next(alike, None)
        return found or next(filter(None, map(self.block.path_of, wanted)), None)

    def is_in_block(self, field: str) -> bool:
        name = self.name_of(field)
        return name is not None and (
            not self._is_path(name) or bool(field_inside(self.block, name).present.any())
        )

    def removed(self) -> list[str]:
        wanted, names = super().removed(), self._names()
        if inner := [name for name in wanted if name not in names and self.block.path_of(name)]:
            problem = f"remove_fields cannot take {quoted(inner[0])} out of a Parquet column."
            raise Refusal(f"{problem} Remove the whole column.")
        return [name for w in wanted for name in ([w] if w in names else alike_names(w, names))]

    def _current(self, name: str) -> Column:
        if name in self.block.names:
            return self._with_writes(name, self.block.field)
        if self._is_path(name):
            return self._with_writes(name, partial(field_inside, self.block))
        return self.written[name]

    def _add(self, names: Iterator[str], column: Column) -> str:
        self._put(name := next(n for n in names if not alike_names(n, self._names())), column)
        return name

    def _is_path(self, name: str) -> bool:
        return name not in self.block.names and self.block.path_of(name) == name

    def _names(self) -> list[str]:
        return list(dict.fromkeys([*self.block.names, *self.written]))


class NestedFields(Fields):
    """The fields of JSON records: a name is an exact path, which any record may lack."""

    _parents: frozenset[str] = frozenset()  # of the paths that were written

    def name_of(self, field: str) -> str:
        return field

    def is_in_block(self, field: str) -> bool:
        return any(self.block.has(name).any() for name in (field, *self._aliases(field)))

    def read(self, field: str) -> Input:
        if field in self._inputs and self._overlaps_written(field):
            del self._inputs[field]
        return super().read(field)

    def removed(self) -> list[str]:
        wanted = super().removed()
        return wanted + [n for n in self.written if n.startswith(tuple(f"{w}." for w in wanted))]

    def _current(self, name: str) -> Column:
        column = self._at(name)
        for alias in self._aliases(name):
            column = overlay(self._at(alias), column)
        return column

    def _add(self, names: Iterator[str], column: Column) -> str:
        """Each record has its own free name. Reports go by the one that a file would have."""
        usual = ""
        for name in names:
            taken = self._has(name)
            if not usual and name not in self.literal and not (self.size and taken.all()):
                usual = name
            self.literal.add(name)
            if not taken.any():
                break
            self._put(name, where(column, ~taken))
            column = where(column, taken)
        self._put(name, column)
        return usual or name

    def _overwrite(self, name: str, column: Column) -> None:
        """A record that has the field under another of its names is written to there."""
        for alias in self._aliases(name):
            here = self._has(alias) & ~self._has(name)
            self._put(alias, where(column, here))
            column = where(column, ~here)
        self._put(name, column)

    def _put(self, name: str, column: Column) -> None:
        self._parents = self._parents.union(parent for parent, _ in splits(name))
        super()._put(name, column)

    def _at(self, path: str) -> Column:
        if self._overlaps_written(path):
            return self._edited().field(path)
        return self._with_writes(path, self.block.field)

    def _has(self, path: str) -> Mask:
        if self._overlaps_written(path):
            return self._edited().has(path)
        had, written = self._by_record(self.block.has(path)), self.written.get(path)
        return had if written is None else had | written.present

    def _overlaps_written(self, path: str) -> bool:
        """Whether a rule wrote inside that field, or wrote an object that it lies in."""
        return path in self._parents or any(parent in self.written for parent, _ in splits(path))

    def _edited(self) -> Block:
        changes = Changes(self.written, rows=self.rows, literal=frozenset(self.literal))
        return JsonBlock(Objects.of(json_records(self.block, changes, "")), self.lines)


def fields_of(block: Block, document: Document, inference: FormatInference) -> Fields:
    return (NestedFields if block.nested else FlatFields)(block, document, inference)


def where(column: Column, chosen: Mask | None) -> Column:
    """`column`, absent from all other records."""
    if chosen is None or 0 < np.count_nonzero(chosen) == len(chosen):
        return column
    if (absent := column.kinds.tobytes().rfind(ABSENT)) < 0:
        absent, column = len(column.values), pool([column, NOTHING], column.codes)
    return column.with_codes(np.where(chosen, column.codes, absent))


def is_filled(given: Input) -> Mask:
    """For each value: it is not empty, nor a list of nothing."""
    if not given.has_lists:
        return given.filled
    return np.asarray(given.filled & (given.unpacked.counts > 0))
