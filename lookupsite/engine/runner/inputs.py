"""A run's whole input: all of its parts, read as its spec says."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.column import encode
from lookupsite.engine.formats.blocks import Block, ColumnBlock
from lookupsite.engine.formats.source import Source
from lookupsite.engine.formats.window import HEAD_BYTES
from lookupsite.engine.limits import Limits
from lookupsite.engine.matching.format_inference import FormatInference, InferredFormats
from lookupsite.engine.plan import Plan, inference_for
from lookupsite.engine.runner.parts import Part
from lookupsite.engine.runner.specs import RunSpec

_MOST_HEADS = 50


class RunInput:
    def __init__(self, sources: Sequence[Source], spec: RunSpec, limits: Limits) -> None:
        assert len(sources) == len(spec.parts)
        self.sources, self.spec, self.limits = sources, spec, limits

    def part(self, number: int, encoding: str | None = None) -> Part:
        """`encoding` is one that showed after the part's head."""
        spec, layout = self.spec, self.spec.layout_of(number)
        layout = replace(layout, encoding=encoding or layout.encoding)
        joined = spec.joined if spec.has_parts else None
        return Part(self.sources[number], layout, self.limits, joined, spec.has_nested_parts)

    def inference(self, plan: Plan, known: InferredFormats | None = None) -> FormatInference:
        return inference_for(plan, lambda: self.head, self.spec.layout, known)

    def decimal_mark(self, plan: Plan) -> str:
        """That of the first CSV part, where typed parts lie beside it in one CSV result."""
        spec = self.spec
        if spec.result_format.is_typed or not any(each.is_typed for each in spec.formats):
            return "."
        first = next((n for n, part in enumerate(spec.parts) if part and part.delimiter), None)
        return "." if first is None else self.part(first).inference(plan).decimal_mark

    @cached_property
    def head(self) -> Block:
        """The first records, from as many parts as they fill."""
        heads, size = [], 0
        for number in self.spec.filled[:_MOST_HEADS]:
            heads.append(self.part(number).head)
            if (size := size + self.sources[number].size) >= HEAD_BYTES:
                break
        if len(heads) == 1:
            return heads[0]
        columns = {
            name: encode(
                arrays.concat(
                    [h.cells(name) if name in h.names else arrays.blanks(h.size) for h in heads]
                )
            )
            for name in dict.fromkeys(name for head in heads for name in head.names)
        }
        return ColumnBlock(columns, np.concatenate([head.lines for head in heads]))
