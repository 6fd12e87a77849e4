"""Cutting a run's parts into chunks."""

import math
from collections.abc import Iterator, Sequence

from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.runner.parts import Part
from lookupsite.engine.runner.reports import Assignment
from lookupsite.engine.runner.specs import RunSpec

SMALLEST_CHUNK = 8 << 20  # below it, sharing the work costs more than it saves


def plan_chunks(
    parts: Sequence[Part], spec: RunSpec, chunk_bytes: int, workers: int | None = None
) -> list[Assignment]:
    """Cut each part into chunks of about that size.

    For `workers` they start large, since each costs a job, and shrink so that all finish together.
    """
    chunks = []
    for number, part in enumerate(parts):
        starts = _starts(part, spec, chunk_bytes)
        if workers and len(small := _starts(part, spec, min(SMALLEST_CHUNK, chunk_bytes))) > 1:
            spans = tapering(len(small), len(small) // len(starts), workers)
            starts = [small[span[0]] for span in spans]
        exact, encoding = not format_of(part.layout).is_text, part.layout.encoding
        chunks += [
            Assignment(
                start, stop, is_first=not n, exact=exact or not n, encoding=encoding, part=number
            )
            for n, (start, stop) in enumerate(zip(starts, [*starts[1:], None], strict=True))
        ]
    return chunks


def tapering(units: int, most: int, workers: int) -> Iterator[range]:
    """Each span takes two thirds of one worker's share of what is left, up to `most` units."""
    start = 0
    while start < units:
        size = min(max(most, 1), math.ceil((units - start) / (1.5 * workers)))
        yield range(start, start + size)
        start += size


def _starts(part: Part, spec: RunSpec, chunk_bytes: int) -> list[int]:
    """A stream, or a result with one writer, is one chunk."""
    if part.is_stream or spec.needs_survey or not spec.result_format.writes_in_pieces:
        return [part.layout.start]
    return format_of(part.layout).reader.split(part.source, part.layout, chunk_bytes)
