"""Cells as keys: two cells have the same key when they are equal as their column's type."""

from collections.abc import Sequence

import numpy as np

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.values.addresses import address_keys
from lookupsite.engine.values.dates import DAY, NO_DATE, parse_dates
from lookupsite.engine.values.numbers import number_keys, parse_numbers
from lookupsite.engine.values.text import compared, normalize
from lookupsite.engine.values.types import TableColumn, parse_booleans


def comparable(
    cells: Text, column: TableColumn, empty_values: Sequence[str] = (), fold: bool = False
) -> Text:
    """A key for each trimmed cell, empty for an empty one. It is `cells` itself if none differs."""

    def keys(piece: Text) -> Text:
        return typed_keys(compared(piece, empty_values), column, fold)

    pieces = (cells[rows] for rows in spool.row_slices(cells))
    if column.type == "text" and all(keys(piece).equals(piece) for piece in pieces):
        return cells
    return spool.transform(keys, cells)


def typed_keys(trimmed: Text, column: TableColumn, fold: bool = False) -> Text:
    """Empty for a cell that is not of the column's type."""
    match column.type:
        case "number":
            numbers = parse_numbers(trimmed)
            return number_keys(trimmed, numbers, numbers.read(column.format or "."))
        case "date" | "datetime":
            return moment_keys(parse_dates(trimmed).read(column.format or "dmy"), column.type)
        case "boolean":
            return arrays.take(arrays.texts("01"), parse_booleans(trimmed))
        case "ip":
            return address_keys(trimmed, integers=True)
    return normalize(trimmed, fold)


def moment_keys(moments: Array, type_: str) -> Text:
    points = np.ascontiguousarray(moments // DAY if type_ == "date" else moments)
    starts = np.arange(len(points)) * 8
    return arrays.gather(points.view(np.uint8), starts, starts + (moments != NO_DATE) * 8)
