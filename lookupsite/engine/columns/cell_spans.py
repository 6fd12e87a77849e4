"""The cells of many records, left where they lie in a file's text."""

from dataclasses import dataclass

from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.kernels.jit import Bytes, inline


@dataclass(frozen=True)
class CellSpans:
    """Cells that were written with escapes lie in `decoded`, whose positions go on from `data`."""

    data: Array
    decoded: Array
    bounds: Array  # for each record and column, where the cell starts and ends
    kinds: Array  # for each record and column


@inline
def locate(data: Bytes, decoded: Bytes, start: int, end: int) -> tuple[Bytes, int, int]:
    """The one of the two that holds a cell, and its bounds there."""
    if start < len(data):
        return data, start, end
    return decoded, start - len(data), end - len(data)
