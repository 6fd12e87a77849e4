"""What Calamine does not tell of a sheet: which numbers are padded, and ODS's merged cells."""

from array import array
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from lookupsite.engine.columns import arrays, column
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.columns.column import Column, column_of, pool
from lookupsite.engine.formats.workbook.padding import padded

# Called for each record or element that is looked at. It refuses a workbook that has too many.
Step: TypeAlias = Callable[[], None]


class SheetStyles:
    """Rows and columns count from 0."""

    def __init__(self) -> None:
        self.merged: list[tuple[int, int, int]] = []  # the top, left and bottom of each
        self.negatives: list[tuple[int, int]] = []  # the row and column of each, in an XLS file
        self._codes: dict[str, int] = {}
        self._padded = array("q")

    def pad(self, row: int, left: int, code: str | None, rows: int = 1) -> None:
        """That cell has a format that pads, unless `code` is None. So do `rows` from it down."""
        if code:
            self._padded.extend((row, left, rows, self._codes.setdefault(code, len(self._codes))))

    def apply(self, cells: Column, top: int, left: int) -> Column:
        """`cells`, whose grid has its corner there, with the padded numbers as text."""
        if not self._padded:
            return cells
        (height, width), grid = cells.codes.shape, cells.codes
        firsts, lefts, counts, formats = (np.reshape(self._padded, (-1, 4)) - [top, left, 0, 0]).T
        is_inside = (firsts >= 0) & (lefts >= 0) & (lefts < width)
        owners, rows = arrays.expand(
            firsts, np.minimum(counts, height - firsts).clip(0) * is_inside
        )
        places: Array = rows.astype(np.int64) * width + lefts[owners]
        is_number = cells.kinds[grid.take(places)] == column.NUMBER
        places, formats, codes = places[is_number], formats[owners][is_number], list(self._codes)
        pairs, new = np.unique(grid.take(places) + formats * len(cells.values), return_inverse=True)
        formats, values = np.divmod(pairs, len(cells.values))
        numbers = zip(arrays.take(cells.values, values).to_pylist(), formats.tolist(), strict=True)
        texts = arrays.texts(padded(number, codes[format_]) for number, format_ in numbers)
        grid.put(places, new + len(cells.values))
        return pool([cells, column_of(texts)], grid)
