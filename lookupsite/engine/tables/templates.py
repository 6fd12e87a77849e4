"""Template files, each of which holds the rows of several lookups."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.formats.reader import Rows
from lookupsite.engine.names import find_name, quoted
from lookupsite.engine.tables.columns import column_named
from lookupsite.engine.tables.rows import cleaned
from lookupsite.engine.tables.specs import TemplatePart
from lookupsite.errors import Refusal

TYPE, KEY, VALUE = FIELDS = ("Lookup Type", "Lookup Key", "Lookup Value")
_LINES_SHOWN = 10


def map_fields(
    headers: Sequence[str], mapping: Mapping[str, str], custom: Sequence[str] | None
) -> dict[str, str]:
    """The file's column for each field. Unless `custom` lists some, all others are custom."""
    fields = {
        find_name(name, FIELDS) or name.strip(): column_named(header, headers, f"for {name}")
        for name, header in mapping.items()
        if header
    }
    left_out = {find_name(name, FIELDS) for name, header in mapping.items() if not header}
    for name in FIELDS:
        if name not in {*fields, *left_out} and (header := find_name(name, headers)):
            fields[name] = header
    if KEY not in fields:
        raise Refusal(
            f"The file has no column {quoted(KEY)}. Name the column of keys in the mapping.",
            "unknown_column",
        )
    others = [column_named(name, headers, "to keep") for name in custom or []]
    for header in headers if custom is None else others:
        if header not in fields.values():
            if header in {*fields, *FIELDS}:
                raise Refusal(f"The file's own column {quoted(header)} needs another name. Map it.")
            fields[header] = header
    return {name: fields[name] for name in (*FIELDS, *fields) if name in fields}


def count_types(
    batches: Iterable[Rows], fields: Mapping[str, str], most_types: int
) -> Counter[str]:
    """The rows of each Lookup Type, where "" stands for all if the file has no such column."""
    counts: Counter[str] = Counter()
    lacking: dict[str, list[int]] = {name: [] for name in (TYPE, KEY) if name in fields}
    for rows in batches:
        cells = {name: cleaned(rows.cells[fields[name]]) for name in lacking}
        for name, lines in lacking.items():
            empty = rows.lines[arrays.lengths(cells[name]) == 0]
            lines += empty[: _LINES_SHOWN + 1 - len(lines)].tolist()
        found = pc.value_counts(cells.get(TYPE, arrays.blanks(len(rows.lines))))
        counts.update(
            {each["values"]: each["counts"] for each in found[: most_types + 1].to_pylist()}
        )
        if len(counts) > most_types:
            raise Refusal(
                f"The file has over {most_types:,} Lookup Types, which is the limit. Check that "
                "the right column is mapped to Lookup Type, or split the file.",
                "limit",
            )
    if faults := [_lacking(name, lines) for name, lines in lacking.items() if lines]:
        raise Refusal(f"{' '.join(faults)} Fill in those cells, or delete the rows.", "incomplete")
    if not counts:
        raise Refusal("The file has no rows. Fill in the template first.", "empty")
    return counts


def part_rows(rows: Rows, part: TemplatePart) -> Rows:
    wanted = np.arange(len(rows.lines))
    if part.type_column:
        types = cleaned(rows.cells[part.type_column])
        wanted = wanted[arrays.to_mask(pc.is_in(types, arrays.texts(part.spellings)))]
    blank = arrays.blanks(len(rows.lines))  # for a JSON field that has not come up yet
    cells = {
        name: arrays.take(rows.cells.get(header, blank), wanted) for name, header in part.columns
    }
    return Rows(cells, rows.lines[wanted], [], rows.progress)


def _lacking(name: str, lines: list[int]) -> str:
    if len(lines) == 1:
        return f"Line {lines[0]} has no {name}."
    more = " and more" if len(lines) > _LINES_SHOWN else ""
    return f"Lines {', '.join(map(str, lines[:_LINES_SHOWN]))}{more} have no {name}."
