"""A table as a file for other programs, a piece at a time, so that one of any size can be sent."""

import io
import tempfile
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.column import NULL, TEXT, Column, column_of, constant
from lookupsite.engine.documents.document import Output
from lookupsite.engine.formats.base import Target
from lookupsite.engine.formats.blocks import Changes, ColumnBlock, ShapeSurvey
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.parquet.types import fitting_type
from lookupsite.engine.formats.registry import FORMATS
from lookupsite.engine.formats.source import Source
from lookupsite.engine.formats.workbook.writer import MOST_ROWS
from lookupsite.engine.steps.outputs import OutputValues, or_fallback
from lookupsite.engine.tables.table import Table
from lookupsite.errors import Refusal

_PIECE_BYTES = 1 << 20
_HELD_BYTES = 32 << 20


def table_file(table: Table, format_name: str, raw: bool = False) -> Iterator[bytes]:
    """Cells have their columns' types where the format has types. With `raw` they are all text."""
    format_ = FORMATS[format_name]
    if format_.has_sheets and table.size >= MOST_ROWS:
        problem = f"The table is over a sheet's limit of {MOST_ROWS:,} rows."
        raise Refusal(f"{problem} Take it as CSV, JSON Lines or Parquet.", "limit")
    is_typed = format_.is_typed and not raw
    columns = {name: _reader(table, name, is_typed) for name in table.names}

    def block(rows: slice) -> ColumnBlock:
        lines = np.arange(rows.start, rows.stop) + 2
        return ColumnBlock({name: read(rows) for name, read in columns.items()}, lines)

    survey = ShapeSurvey(format_.is_typed)
    survey.add(block(slice(0, 0)), Changes())
    shape, slices = survey.shape, list(spool.row_slices(*table.cells.values()))
    if format_.has_schema:  # a type cannot change once the first rows have been sent
        for name, read in columns.items():
            fitting_type(shape[name], None, partial(map, read, slices))
    source, layout = Source("table", 0, io.BytesIO), Layout(format="csv", names=table.names)
    with tempfile.SpooledTemporaryFile(_HELD_BYTES) as written:
        size = 0

        def take() -> Iterator[bytes]:
            nonlocal size
            size += written.tell()
            written.seek(0)
            yield from iter(partial(written.read, _PIECE_BYTES), b"")
            written.seek(0)
            written.truncate()

        target = Target(written.write, source, layout, shape, is_first=True, raw=raw)
        writer = format_.writer(target)
        for rows in slices:
            writer.write(block(rows), Changes())
            yield from take()
        ending = writer.finish()
        written.write(writer.file_ending([(size + written.tell(), ending)]))
        yield from take()


def _reader(table: Table, name: str, is_typed: bool) -> Callable[[slice], Column]:
    cells = table.cells[name]
    if not is_typed or table.columns[name].type in ("text", "ip"):
        # The unused last value gives the column its kind, even where there are no rows.
        return lambda rows: column_of(arrays.concat([cells[rows], arrays.blanks(1)]), TEXT).at(
            np.arange(rows.stop - rows.start)
        )
    values = OutputValues(table, Output(field=name, column=name), name)
    null = constant("", 1, NULL)
    return lambda rows: or_fallback(*values.at(np.arange(rows.start, rows.stop)), null)
