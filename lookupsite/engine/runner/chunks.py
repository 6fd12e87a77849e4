"""Cutting a run's parts into chunks."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from lookupsite.engine.formats.parquet.reader import row_group_sizes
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
        exact, encoding = part.layout.format == "parquet", part.layout.encoding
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
    layout = part.layout
    # Nothing shows where a JSON array's record starts, short of reading up to it.
    if part.is_stream or layout.format == "json" or spec.needs_survey or spec.format == "xlsx":
        return [layout.start]
    if layout.format == "parquet":
        sizes = np.array(row_group_sizes(part.source) or [0])
        chunk_of_group = (sizes.cumsum() - sizes) // chunk_bytes
        return list(np.unique(chunk_of_group, return_index=True)[1].tolist())
    size = (part.source.size if layout.end is None else layout.end) - layout.start
    count = max(1, -(-size // chunk_bytes))
    return [layout.start + size * number // count for number in range(count)]
