"""A column has one decimal mark or date order, so new cells must agree with the old ones."""

from msgspec.structs import replace

from lookupsite.errors import Refusal
from lookupsite.tabular import spool
from lookupsite.tabular.arrays import Text
from lookupsite.tabular.names import quoted
from lookupsite.tabular.values import numbers
from lookupsite.tabular.values.types import TableColumn

_IN_WORDS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}


def hints_from(column: TableColumn) -> dict[str, str | None]:
    """How to read a new cell that could be read in two ways: as the column's other cells are."""
    if column.type == "number":
        return {"decimal": column.spelling or "."}
    return {"date_order": column.spelling}


def joint_column(
    old: TableColumn, old_cells: Text, new: TableColumn, new_cells: Text
) -> TableColumn:
    """The column that holds both sets of cells."""
    if new.type == "text" or old.spelling == new.spelling:
        return new
    before, now = _relied_on(old, old_cells), _relied_on(new, new_cells)
    if before and now:
        raise Refusal(
            f"Column {quoted(new.name)} is written with {_IN_WORDS[before]}, but the new cells "
            f"with {_IN_WORDS[now]}. Write them alike, or make the column text.",
            "misfit",
            column=new.name,
        )
    return replace(new, spelling=old.spelling) if before else new


def _relied_on(column: TableColumn, cells: Text) -> str | None:
    """The spelling without which some cell would be misread."""
    if column.type != "number" or column.spelling:
        return column.spelling
    flags = (numbers.parse_numbers(cells[rows]).flags for rows in spool.row_slices(cells))
    return "." if any((found & (numbers.POINT | numbers.COMMA)).any() for found in flags) else None
