"""A table as a CSV file that means the same when it is imported as a new lookup."""

from collections.abc import Callable, Iterator

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Text
from lookupsite.engine.formats.csv.writer import csv_bytes
from lookupsite.engine.tables.table import Table
from lookupsite.engine.values.dates import format_dates, parse_dates
from lookupsite.engine.values.numbers import parse_numbers
from lookupsite.engine.values.text import rewrite
from lookupsite.engine.values.types import TableColumn


def csv_of(
    table: Table, raw: bool, report: Callable[[float], object]
) -> Iterator[bytes | memoryview]:
    """Semicolons say that the decimal mark is a comma, to us and to a spreadsheet."""
    delimiter = ";" if any(column.format == "," for column in table.columns.values()) else ","
    changes = [_reformatter(column, table, delimiter) for column in table.columns.values()]
    if delimiter == ";" and len(changes) == 1:
        yield b"sep=;\n"
    yield csv_bytes([arrays.texts([name]) for name in table.names], raw, delimiter)
    for rows in spool.row_slices(*table.cells.values()):
        cells = [change(c[rows]) for change, c in zip(changes, table.cells.values(), strict=True)]
        yield csv_bytes(cells, raw, delimiter)
        report(rows.stop / table.size)


def _reformatter(column: TableColumn, table: Table, delimiter: str) -> Callable[[Text], Text]:
    """Cells stay as they are, unless nothing in the file would say how to read them."""
    pieces = (table.cells[column.name][rows] for rows in spool.row_slices(table.cells[column.name]))
    is_point = column.type == "number" and not column.format
    if is_point and not any(parse_numbers(piece).evidence() for piece in pieces):
        return lambda cells: _with_plain_points(cells, delimiter)
    if column.format in ("dmy", "mdy") and not any(parse_dates(p).evidence() for p in pieces):
        return lambda cells: format_dates(cells, column.format or "")
    return lambda cells: cells


def _with_plain_points(cells: Text, delimiter: str) -> Text:
    """`1,234` becomes `1234`. Among semicolons, `1.234` becomes `1.2340`."""

    def plain(cell: str) -> str:
        return (
            cell.replace(",", "")
            if "," in cell
            else cell + "0" * (delimiter == ";" and cell[-1].isdigit())
        )

    return rewrite(cells, parse_numbers(cells).in_doubt.nonzero()[0], plain)
