"""The files that make up a run's input."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property

from lookupsite.engine.formats.blocks import Block, block_of
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.reader import first_block, read_blocks
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.formats.source import Cursor, Source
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

    @property
    def is_stream(self) -> bool:
        """Whether the file can be read only from its start."""
        layout = self.layout
        return not is_seekable(layout) or format_of(layout).loads_whole or bool(layout.records)

    @cached_property
    def head(self) -> Block:
        return first_block(self.source, self.layout, self.limits)

    def blocks(self, cursor: Cursor) -> Generator[Block, None, None]:
        return read_blocks(self.source, self.layout, self.limits, cursor)

    def inference(self, plan: Plan, known: InferredFormats | None = None) -> FormatInference:
        return inference_for(plan, lambda: self.head, self.layout, known)

    def enrich_head(self, plan: Plan) -> Outcome:
        return enrich_part(plan, self.head, self.inference(plan))

    def dry_run(self, plan: Plan) -> Outcome:
        """Find the result's columns, and refuse a missing field."""
        if format_of(self.layout).is_nested:
            return self.enrich_head(plan)
        empty = block_of(self.layout.names, [], self.layout)
        return enrich_part(plan, empty, inference_for(plan, lambda: empty, self.layout))
