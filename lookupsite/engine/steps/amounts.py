"""Between a block's fields and exact decimals."""

from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.columns.column import NUMBER, WORKED_OUT, Column, column_of
from lookupsite.engine.matching.inputs import Input
from lookupsite.engine.names import quoted
from lookupsite.engine.steps.fields import Fields
from lookupsite.engine.values.decimals import Amounts, Decimals, overflow


def amounts_at(given: Input, records: Array) -> Amounts:
    """The field's amounts in those records, which are in order. Too many digits are refused."""
    codes = given.column.codes
    amounts = given.amounts().take(codes if len(records) == len(codes) else codes.take(records))
    if amounts.too_long.any():
        value = given.column.cell(records[amounts.too_long.argmax()])
        raise overflow(f"{quoted(value)} in field {quoted(given.name)}")
    return amounts


def amount_column(numbers: Decimals, places: int | Array, fields: Fields) -> Column:
    """A record for each number, with at least `places` places and the file's decimal mark."""
    cells, amounts = numbers.written(places, fields.decimal_mark)
    column = column_of(cells, NUMBER)
    if fields.decimal_mark != ".":
        column.normalized = numbers.text(places)
    column.cache[WORKED_OUT] = amounts
    return column
