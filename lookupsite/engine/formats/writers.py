"""Writing results as text: CSV, JSON Lines and JSON."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.formats.blocks import Block, Changes, Shape, result_columns
from lookupsite.engine.formats.csv.block import DelimitedBlock, splice
from lookupsite.engine.formats.csv.writer import csv_bytes, escape, join_rows
from lookupsite.engine.formats.encodings import UTF8
from lookupsite.engine.formats.json.block import JsonBlock, json_records
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.source import Source


@dataclass(frozen=True)
class Target:
    """One piece of a result."""

    write: Callable[[Any], object]
    source: Source
    layout: Layout  # of the source
    shape: Shape
    is_first: bool
    raw: bool = False
    keeps_every_row: bool = False
    # A typed format notes here the columns that `shape` was wrong about. The piece is then void.
    misfits: set[str] = field(default_factory=set)


class Writer(Protocol):
    def __init__(self, target: Target) -> None: ...

    def write(self, block: Block, changes: Changes) -> None: ...

    def finish(self) -> bytes:
        """Gives what the end of the whole file needs to know about this piece."""


def needs_bom(layout: Layout, encoding: str | None) -> bool:
    """Without one, Excel would take UTF-8 for the encoding that the input was in."""
    return layout.has_bom or encoding not in (None, UTF8)


class CsvWriter:
    def __init__(self, target: Target) -> None:
        self._target, layout = target, target.layout
        if target.is_first and needs_bom(layout, layout.encoding):
            target.write(codecs.BOM_UTF8)
        if target.is_first and layout.has_header and target.shape:
            target.write(self._header())

    def write(self, block: Block, changes: Changes) -> None:
        target = self._target
        if isinstance(block, DelimitedBlock):
            for piece in splice(block, changes, target.raw):
                target.write(piece)
        elif cells := {name: each.cells() for name, each in result_columns(block, changes).items()}:
            blank = arrays.blanks(len(next(iter(cells.values()))))
            target.write(csv_bytes([cells.get(name, blank) for name in target.shape], target.raw))

    def finish(self) -> bytes:
        return b""

    def _header(self) -> memoryview:
        """A header keeps its bytes, unless it was blank or repeated and so has a new name."""
        layout, delimiter = self._target.layout, self._target.layout.delimiter or ","
        written = dict(zip(layout.names, layout.header_cells, strict=False))
        cells = [
            arrays.texts([written[name]])
            if written.get(name)
            else escape(arrays.texts([name]), delimiter, self._target.raw)
            for name in self._target.shape
        ]
        return join_rows(cells, delimiter, layout.newline)


class JsonLinesWriter:
    def __init__(self, target: Target) -> None:
        self._target = target

    def write(self, block: Block, changes: Changes) -> None:
        records = json_records(block, changes, "\n")
        if self._target.layout.format == "json":  # a line break in JSON is never inside a string
            records = pc.replace_substring_regex(records, r"[\r\n]\s*(\S)", r"\1")
        self._target.write(arrays.content(records).data)

    def finish(self) -> bytes:
        return b""


class JsonWriter:
    """The records as the source had them: in an array, perhaps inside an object, or bare."""

    def __init__(self, target: Target) -> None:
        self._write, self._bracketed = target.write, target.layout.bracketed
        self._between, self._lead = (",\n", b"[\n") if self._bracketed else ("\n", b"")
        self._any = False
        if target.layout.records:  # the object around the array comes with the blocks
            self._lead, self._bracketed = b"\n", False

    def write(self, block: Block, changes: Changes) -> None:
        if isinstance(block, JsonBlock) and block.before:
            self._write(b"\n" * self._any + block.before)
            self._any = False
        if len(text := arrays.content(json_records(block, changes, self._between))):
            self._write(self._between.encode() if self._any else self._lead)
            self._write(text[: -len(self._between)].data)
            self._any = True

    def finish(self) -> bytes:
        if self._bracketed:
            self._write(b"\n]\n" if self._any else b"[]\n")
        elif self._any or self._lead:
            self._write(b"\n")
        return b""
