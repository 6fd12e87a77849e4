"""The fields of a block, as each rule finds them: with what earlier rules wrote."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from lookupsite.engine.columns.arrays import Mask
from lookupsite.engine.columns.column import ABSENT, NOTHING, Column, overlay, pool
from lookupsite.engine.documents.document import Document, Write
from lookupsite.engine.documents.field_names import aliases_of, writer_of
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
    real: (
        Mask  # records whose value is neither a default nor a blank, whether or not it was written
    )
    blocked: Mask | None = None  # records that `if_empty` left alone


class Fields:
    def __init__(self, block: Block, document: Document, spellings: FormatInference) -> None:
        self.block, self.document, self.spellings = block, document, spellings
        self.size = block.size
        self.written: dict[str, Column] = {}
        self.literal: set[str] = set()
        self.used: dict[str, str] = {}  # the header that each field was read from
        self._originals: dict[str, Column] = {}
        self._inputs: dict[str, Input] = {}
        self._parents: set[str] = set()  # of the paths that were written

    def read(self, field: str) -> Input:
        if (name := self.name_of(field)) is None:
            raise self._missing(field)
        if name not in self._inputs or self._overlaps_written(name):
            column = self._current(name)
            for alias in self._aliases(field) if self.block.nested else ():
                column = overlay(self._current(alias), column)
            self._inputs[name] = Input(name, column, self.spellings, self.document.empty_values)
            if name in self._originals:
                self.used[field] = name
        return self._inputs[name]

    def _missing(self, field: str) -> Refusal:
        problem = f"The file has no field {quoted(field)}."
        if writer := writer_of(self.document, field):
            cause = "runs too late. Move it up" if writer.enabled else "is off. Switch it on"
            return Refusal(
                f"{problem} The rule {quoted(writer.name)} writes it, but {cause}.", "no_field"
            )
        nearest = suggest_name(field, self.block.names)
        mend = "Rename one, or add an alias. If a rule should write it, add that rule first."
        return Refusal(f"{problem} {nearest} {mend}", "no_field", field=field)

    def write(
        self, field: str, column: Column, real: Mask, active: Mask | None, mode: Write | None
    ) -> Written:
        """With no `mode` nothing is overwritten: a name that is taken becomes `name_2`."""
        column = where(column, active)
        if mode is None:
            return self._add(field, column, real)
        name, blocked = self.name_of(field), None
        if name and mode == "if_empty":
            blocked = is_filled(self.read(field)).take(self.read(field).column.codes)
            column = where(column, ~blocked)
        left = column
        # A JSON record that has the field under another of its names is written to there.
        for alias in self._aliases(field) if self.block.nested else ():
            here = self._has(alias) & ~self._has(field)
            self._put(alias, where(left, here))
            left = where(left, ~here)
        self._put(name or field, left)
        return Written(name or field, column, real, blocked)

    def _add(self, field: str, column: Column, real: Mask) -> Written:
        left, usual = column, ""
        for name in (field if number == 1 else f"{field}_{number}" for number in count(1)):
            if not self.block.nested:
                if alike_names(name, self._names()):
                    continue
                self._put(name, column)
                return Written(name, column, real)
            taken = self._has(name)
            # Each record has its own free name. Reports go by the one that a file would have.
            if not usual and name not in self.literal and not (self.size and taken.all()):
                usual = name
            self.literal.add(name)
            if not taken.any():
                self._put(name, left)
                break
            self._put(name, where(left, ~taken))
            left = where(left, taken)
        return Written(usual or name, column, real)

    def name_of(self, field: str) -> str | None:
        """The column that `field` means. In JSON, where any field may be absent, it is itself."""
        if self.block.nested or field in self.written or field in self.block.names:
            return field
        names, wanted = self._names(), [field, *self._aliases(field)]
        alike = filter(None, (find_name(name, names) for name in wanted))
        found = next((name for name in wanted if name in names), None) or next(alike, None)
        return found or next(filter(None, map(self.block.path_of, wanted)), None)

    def is_in_block(self, field: str) -> bool:
        """Whether some record brought the field, under any of its names."""
        if self.block.nested:
            return any(self.block.has(name).any() for name in (field, *self._aliases(field)))
        name = self.name_of(field)
        return name is not None and (
            not self._is_path(name) or bool(self._original(name).present.any())
        )

    def removed(self) -> list[str]:
        wanted = [
            name for field in self.document.remove_fields for name in (field, *self._aliases(field))
        ]
        if self.block.nested:
            return wanted + [
                n for n in self.written if n.startswith(tuple(f"{w}." for w in wanted))
            ]
        names = self._names()
        if inner := [name for name in wanted if name not in names and self.block.path_of(name)]:
            problem = f"remove_fields cannot take {quoted(inner[0])} out of a Parquet column."
            raise Refusal(f"{problem} Remove the whole column.")
        return [name for w in wanted for name in ([w] if w in names else alike_names(w, names))]

    def _is_path(self, name: str) -> bool:
        return name not in self.block.names and self.block.path_of(name) == name

    def _names(self) -> list[str]:
        return list(dict.fromkeys([*self.block.names, *self.written]))

    def _aliases(self, field: str) -> list[str]:
        return aliases_of(self.document, field)

    def _current(self, name: str) -> Column:
        if self._overlaps_written(name):
            return self._edited().field(name)
        if name not in self._originals:
            if not (self.block.nested or name in self.block.names or self._is_path(name)):
                return self.written[name]
            self._originals[name] = self._original(name)
        original = self._originals[name]
        return overlay(original, self.written[name]) if name in self.written else original

    def _original(self, name: str) -> Column:
        return field_inside(self.block, name) if self._is_path(name) else self.block.field(name)

    def _has(self, name: str) -> Mask:
        if self._overlaps_written(name):
            return self._edited().has(name)
        had, written = self.block.has(name), self.written.get(name)
        return had if written is None else had | written.present

    def _overlaps_written(self, path: str) -> bool:
        """Whether a rule wrote inside that JSON field, or wrote an object that it lies in."""
        return self.block.nested and (
            path in self._parents or any(parent in self.written for parent, _ in splits(path))
        )

    def _edited(self) -> Block:
        changes = Changes(self.written, literal=frozenset(self.literal))
        return JsonBlock(Objects.of(json_records(self.block, changes, "")), self.block.lines)

    def _put(self, name: str, column: Column) -> None:
        self._parents.update(parent for parent, _ in splits(name))
        self.written[name] = overlay(self.written[name], column) if name in self.written else column
        self._inputs.pop(name, None)
        if self.document.aliases:
            self._inputs.clear()


def where(column: Column, chosen: Mask | None) -> Column:
    """`column`, absent from all other records."""
    if chosen is None or 0 < np.count_nonzero(chosen) == len(chosen):
        return column
    if (absent := column.kinds.tobytes().rfind(ABSENT)) < 0:
        absent, column = len(column.values), pool([column, NOTHING], column.codes)
    return replace(column, codes=np.where(chosen, column.codes, absent))


def is_filled(given: Input) -> Mask:
    """For each value: it is not empty, nor a list of nothing."""
    if not given.has_lists:
        return given.filled
    return np.asarray(given.filled & (given.unpacked[2] > 0))
