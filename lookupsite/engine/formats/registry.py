"""Every file format. A new one is a folder beside this file, and a line in `_ALL`."""

from lookupsite.engine.formats import csv, json, parquet, workbook
from lookupsite.engine.formats.format import Format
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

# In the order of menus. Detection goes from last to first, since any text passes for CSV.
_ALL = (
    csv.CSV,
    workbook.XLSX,
    json.JSON_LINES,
    json.JSON,
    parquet.PARQUET,
)
FORMATS = {each.name: each for each in _ALL}
RESULT_FORMATS = {each.name: each for each in _ALL if each.writer_class and each.is_result_choice}


def format_of(layout: Layout) -> Format:
    return FORMATS[layout.format]


def result_choices() -> list[tuple[str, str]]:
    return [(each.name, each.label) for each in RESULT_FORMATS.values()]


def check_result_format(name: str | None) -> None:
    if name and name not in RESULT_FORMATS:
        raise Refusal(f"The format {quoted(name)} is not one of {', '.join(RESULT_FORMATS)}.")


def default_result_format(layout: Layout) -> str:
    """The file's own, or CSV if that cannot be written."""
    return layout.format if format_of(layout).writer_class else csv.CSV.name
