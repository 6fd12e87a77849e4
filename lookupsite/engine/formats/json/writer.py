"""Writing JSON Lines and JSON."""

import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.formats.base import Target, Writer
from lookupsite.engine.formats.blocks import Block, Changes
from lookupsite.engine.formats.growth import in_slices
from lookupsite.engine.formats.json.block import JsonBlock, json_records


class JsonLinesWriter(Writer):
    def write(self, block: Block, changes: Changes) -> None:
        for some in in_slices(changes):
            records = json_records(block, some, "\n")
            # A line break in JSON is never inside a string.
            if (block.layout or self._target.layout).format == "json":
                records = pc.replace_substring_regex(records, r"[\r\n]\s*(\S)", r"\1")
            self._target.write(arrays.content(records).data)


class JsonWriter(Writer):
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
        for some in in_slices(changes):
            if len(text := arrays.content(json_records(block, some, self._between))):
                self._write(self._between.encode() if self._any else self._lead)
                self._write(text[: -len(self._between)].data)
                self._any = True

    def finish(self) -> bytes:
        if self._bracketed:
            self._write(b"\n]\n" if self._any else b"[]\n")
        elif self._any or self._lead:
            self._write(b"\n")
        return b""
