"""Cutting a file into chunks."""

import numpy as np

from ingestion.enriching.recipes import Recipe
from ingestion.enriching.reports import Assignment
from lookupsite.tabular.options import Layout
from lookupsite.tabular.parquet.reading import row_group_sizes
from lookupsite.tabular.source import Source
from lookupsite.tabular.window import is_seekable


def is_stream(layout: Layout) -> bool:
    """Whether the file can be read only from its start."""
    return not is_seekable(layout) or layout.format == "xlsx" or bool(layout.records)


def plan_chunks(source: Source, recipe: Recipe, chunk_bytes: int) -> list[Assignment]:
    """Chunks of about that size. A stream, or a result with one writer, is one chunk."""
    layout = recipe.layout
    # Nothing shows where a JSON array's record starts, short of reading up to it.
    is_splittable = not is_stream(layout) and layout.format != "json"
    if not is_splittable or recipe.needs_survey or recipe.format == "xlsx":
        starts = [layout.start]
    elif layout.format == "parquet":
        starts = _first_row_groups(source, chunk_bytes)
    else:
        size = (source.size if layout.end is None else layout.end) - layout.start
        count = max(1, -(-size // chunk_bytes))
        starts = [layout.start + size * number // count for number in range(count)]
    stops = [*starts[1:], None]
    exact = layout.format == "parquet"
    return [
        Assignment(start, stop, number == 0, exact or number == 0, layout.encoding)
        for number, (start, stop) in enumerate(zip(starts, stops, strict=True))
    ]


def _first_row_groups(source: Source, chunk_bytes: int) -> list[int]:
    sizes = np.array(row_group_sizes(source) or [0])
    chunk_of_group = (sizes.cumsum() - sizes) // chunk_bytes
    return list(np.unique(chunk_of_group, return_index=True)[1].tolist())
