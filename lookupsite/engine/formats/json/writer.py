"""Writing JSON Lines and JSON."""

from collections.abc import Iterator

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Text
from lookupsite.engine.formats.base import Target, Writer
from lookupsite.engine.formats.blocks import Block, Changes
from lookupsite.engine.formats.growth import in_slices
from lookupsite.engine.formats.json.block import JsonBlock, json_records
from lookupsite.engine.formats.json.rows import json_pieces
from lookupsite.engine.formats.json.scanner import SPACE
from lookupsite.engine.formats.json.tokens import slack_parts
from lookupsite.engine.formats.window import CR, LF, SLACK
from lookupsite.engine.kernels.intrinsics import LANES, lowest_bit, positions_of
from lookupsite.engine.kernels.jit import Bytes, Longs, OutBytes, kernel
from lookupsite.engine.kernels.spans import byte_at, copy_short


class JsonLinesWriter(Writer):
    def write(self, block: Block, changes: Changes) -> None:
        for records in _pieces(block, changes, "\n"):
            text = arrays.content(records)
            if (block.layout or self._target.layout).format == "json":
                out = arrays.empty(len(text) + SLACK, np.uint8)
                text = out[: _join_lines(*slack_parts(records), out)]
            self._target.write(text.data)


class JsonWriter(Writer):
    """The records as the source had them: in an array, perhaps inside an object, or bare."""

    def __init__(self, target: Target) -> None:
        self._write, self._bracketed = target.write, target.layout.bracketed
        self._between, self._lead = (",\n", b"[\n") if self._bracketed else ("\n", b"")
        self._any, self._is_last = target.follows_rows, target.is_last
        if target.layout.records:  # the object around the array comes with the blocks
            self._lead, self._bracketed = b"\n", False

    def write(self, block: Block, changes: Changes) -> None:
        if isinstance(block, JsonBlock) and block.before:
            self._write(b"\n" * self._any + block.before)
            self._any = False
        for records in _pieces(block, changes, self._between):
            if len(text := arrays.content(records)):
                self._write(self._between.encode() if self._any else self._lead)
                self._write(text[: -len(self._between)].data)
                self._any = True

    def finish(self) -> bytes:
        if not self._is_last:
            return b""
        if self._bracketed:
            self._write(b"\n]\n" if self._any else b"[]\n")
        elif self._any or self._lead:
            self._write(b"\n")
        return b""


def _pieces(block: Block, changes: Changes, end: str) -> Iterator[Text]:
    for some in in_slices(changes):
        if isinstance(block, JsonBlock):
            yield json_records(block, some, end)
        else:
            yield from json_pieces(block, some, end)


@kernel
def _join_lines(offsets: Longs, data: Bytes, out: OutBytes) -> int:
    """Take the line breaks and indents out of each record. None can be inside a string."""
    to = 0
    for record in range(len(offsets) - 1):
        at, end = offsets[record], offsets[record + 1] - 1
        while at < end:
            breaks = positions_of(data, at, CR, LF)
            stop = min(end, at + lowest_bit(breaks)) if breaks else min(end, at + LANES)
            to, at = copy_short(out, to, data, at, stop), stop
            while breaks and at < end and byte_at(data, at) <= SPACE:
                at += 1
        out[to] = LF
        to += 1
    return to
