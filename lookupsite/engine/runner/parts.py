"""The files that make up a run's input."""

import dataclasses
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from msgspec.structs import replace

from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.formats.blocks import Block, block_of
from lookupsite.engine.formats.encodings import UTF8, is_wide
from lookupsite.engine.formats.joining import JoinedBlock, naming_part
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.reader import first_block, read_blocks
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.formats.source import Cursor, Source
from lookupsite.engine.formats.text import TextReader
from lookupsite.engine.formats.window import is_seekable
from lookupsite.engine.limits import Limits
from lookupsite.engine.matching.format_inference import FormatInference, InferredFormats
from lookupsite.engine.plan import Outcome, Plan, enrich_part, inference_for


@dataclass(frozen=True)
class Part:
    """One file of a run, and how to read it. Chunks, replays and previews all read through this."""

    source: Source
    layout: Layout
    limits: Limits
    joined: Layout | None = None  # of the whole run, if it has several parts
    may_lack_fields: bool = False

    @property
    def is_stream(self) -> bool:
        """Whether the file can be read only from its start."""
        return not is_seekable(self.layout) or format_of(self.layout).loads_whole

    @property
    def label(self) -> str:
        """Its name, where a message must say which part it means."""
        return self.source.name if self.joined else ""

    @cached_property
    def head(self) -> Block:
        with naming_part(self.label):
            return self._with_all_columns(first_block(self.source, self.layout, self.limits))

    def blocks(self, cursor: Cursor) -> Generator[Block, None, None]:
        with closing(read_blocks(self.source, self.layout, self.limits, cursor)) as blocks:
            for block in blocks:
                yield self._with_all_columns(block)

    def text(self, size: int) -> Generator[Array, None, None]:
        """That of a text file, unpacked and less its footer. Only the last piece is shorter."""
        reader = cast(TextReader, format_of(self.layout).reader)
        with reader.open(self.source, self.layout, self.limits, Cursor(0)) as window:
            while not window.ended:
                window.fill(size)
                yield window.buffer[: window.size]
                window.advance(window.size)

    def read_from(self, text: Source) -> "Part":
        """The same part, from a file that holds its `text`."""
        encoding = UTF8 if is_wide(self.layout.encoding) else self.layout.encoding
        layout = replace(self.layout, compression=None, archive=None, encoding=encoding)
        return dataclasses.replace(self, source=text, layout=layout)

    def inference(self, plan: Plan, known: InferredFormats | None = None) -> FormatInference:
        return inference_for(plan, lambda: self.head, self.layout, known)

    def enrich_head(self, plan: Plan) -> Outcome:
        return _reading_totals(enrich_part(plan, self.head, self.inference(plan)))

    def dry_run(self, plan: Plan) -> Outcome:
        """Find the result's columns, and refuse a missing field."""
        if format_of(self.layout).is_nested:
            return self.enrich_head(plan)
        empty = self._with_all_columns(block_of(self.layout.names, [], self.layout))
        inference = inference_for(plan, lambda: empty, self.layout)
        return _reading_totals(enrich_part(plan, empty, inference))

    def _with_all_columns(self, block: Block) -> Block:
        joined, own = self.joined, self.layout
        if joined and not format_of(own).is_nested and block.names != joined.names:
            nested = [n for n in joined.nested_names if n in own.nested_names or n not in own.names]
            block = JoinedBlock(block, replace(own, names=joined.names, nested_names=nested))
        block.source, block.may_lack_fields = self.source, self.may_lack_fields
        return block


def _reading_totals(outcome: Outcome) -> Outcome:
    """So that a field which only the totals need is missed before the run starts."""
    if totals := outcome.plan.totals:
        for field in (*totals.by, *totals.sum):
            outcome.fields.read(field)
    return outcome
