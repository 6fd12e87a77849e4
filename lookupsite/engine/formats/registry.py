"""Every file format. A new one is a folder beside this file, and a line in `_ALL`."""

import re

from lookupsite.engine.formats import csv, json, mmdb, parquet, workbook
from lookupsite.engine.formats.format import Format
from lookupsite.engine.formats.options import DELIMITERS, NONE, Layout
from lookupsite.engine.names import counted, quoted
from lookupsite.errors import Refusal

# In the order of menus. Detection goes from last to first, since any text passes for CSV.
_ALL = (
    csv.CSV,
    mmdb.MMDB,
    workbook.XLSX,
    json.JSON_LINES,
    json.JSON,
    parquet.PARQUET,
)
FORMATS = {each.name: each for each in _ALL}
RESULT_FORMATS = {each.name: each for each in _ALL if each.writer_class and each.is_result_choice}
_CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x1f]")


def format_of(layout: Layout) -> Format:
    return FORMATS[layout.format]


def has_control_bytes(start: bytes) -> bool:
    """Binary files have some among their first bytes, and ordinary text has none."""
    return bool(_CONTROL_BYTE.search(start))


def formats_to_try(start: bytes) -> list[Format]:
    """For a file with these first bytes. Plain text is spared loading the other readers."""
    may_be_binary = has_control_bytes(start)
    return [each for each in reversed(FORMATS.values()) if each.is_text or may_be_binary]


def result_choices() -> list[tuple[str, str]]:
    return [(each.name, each.label) for each in RESULT_FORMATS.values()]


def check_result_format(name: str | None) -> None:
    if name and name not in RESULT_FORMATS:
        raise Refusal(f"The format {quoted(name)} is not one of {', '.join(RESULT_FORMATS)}.")


def default_result_format(layout: Layout) -> str:
    """The file's own, or CSV if that cannot be written."""
    return layout.format if format_of(layout).writer_class else csv.CSV.name


def read_as(layout: Layout) -> str:
    """Every guess that is not the usual one."""
    packing = " and ".join(filter(None, (layout.archive, layout.compression)))
    delimiter = layout.delimiter or ""
    between = f"{DELIMITERS[delimiter]}s" if delimiter in DELIMITERS else quoted(delimiter)
    sheets = f" of {', '.join(layout.sheets)}" * (len(layout.sheets) > 1)
    format_ = format_of(layout)
    facts = [
        (format_.input_label or format_.label) + f" in {packing}" * bool(packing),
        layout.member and f"file {quoted(layout.member)}",
        layout.sheet and f"sheet {quoted(layout.sheet)}{sheets}",
        layout.encoding and layout.encoding.upper(),
        layout.records_path and f"records in {quoted(layout.records_path)}",
        layout.is_dictionary and "a row for each key",
        delimiter and f"split at {between}",
        layout.quote == NONE and "quotes as text",
        layout.escape != '"' and 'quotes written as \\"',
        layout.comment and f"comments after {quoted(layout.comment.strip())}",
        counted(len(layout.names), "column"),
        not layout.has_header and "no header",
        layout.skipped and f"{counted(layout.skipped, 'line')} skipped at the top",
        layout.skip_footer and f"{counted(layout.skip_footer, 'line')} skipped at the end",
    ]
    return ", ".join(fact for fact in facts if isinstance(fact, str) and fact)


def options_in_use(layout: Layout) -> list[str]:
    """In words, each file option that applies to such a file, whether it was set or guessed."""
    format_, delimiter = format_of(layout), layout.delimiter or ""
    has_quotes, has_lines = delimiter and layout.quote != NONE, format_.name == json.JSON_LINES.name
    last_lines = "found while reading" if layout.skip_footer is None else f"{layout.skip_footer:,}"
    options = {
        "File in the archive": layout.member,
        "Sheet": layout.sheet,
        "Encoding": format_.is_text and ((layout.encoding or "").upper() or "ASCII so far"),
        "Delimiter": delimiter and DELIMITERS.get(delimiter, quoted(delimiter)),
        "Quotes": delimiter and ("enclose cells" if has_quotes else "are just text"),
        "A quote in a cell": has_quotes and layout.escape + '"',
        "Comments start with": (delimiter or has_lines) and (layout.comment or NONE).strip(),
        "First row": format_.has_header_row and ("column names" if layout.has_header else "data"),
        "Lines skipped at the top": format_.has_header_row and f"{layout.skipped:,}",
        "Lines skipped at the end": (format_.has_header_row or has_lines) and last_lines,
        "JSON array of records": format_.is_nested and (layout.records_path or NONE),
        "Language": layout.language,
    }
    return [f"{label}: {value}" for label, value in options.items() if value]
