"""How large a run's chunks are: large at first, since each costs a job, and small at the end, so
that the workers finish together."""

import math
from collections.abc import Iterator

from django.conf import settings
from msgspec.structs import replace

from ingestion.enriching.planning import plan_chunks
from ingestion.enriching.recipes import Recipe
from ingestion.enriching.reports import Assignment
from lookupsite.tabular.source import Source

SMALLEST_CHUNK = 8 << 20  # below it, sharing the work costs more than it saves


def share_out(source: Source, recipe: Recipe) -> list[Assignment]:
    parts = plan_chunks(source, recipe, min(SMALLEST_CHUNK, settings.CHUNK_BYTES))
    if len(parts) == 1:
        return parts
    most = len(parts) // len(plan_chunks(source, recipe, settings.CHUNK_BYTES))
    spans = tapering(len(parts), most, settings.WORKERS)
    return [replace(parts[span[0]], stop=parts[span[-1]].stop) for span in spans]


def tapering(parts: int, most: int, workers: int) -> Iterator[range]:
    """Each span takes two thirds of one worker's share of what is left, up to `most` parts."""
    start = 0
    while start < parts:
        size = min(max(most, 1), math.ceil((parts - start) / (1.5 * workers)))
        yield range(start, start + size)
        start += size
