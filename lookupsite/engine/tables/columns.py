"""A new file's columns beside those that the lookup already has."""

from collections.abc import Container, Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from lookupsite.engine.columns import spool
from lookupsite.engine.columns.arrays import Text, texts
from lookupsite.engine.formats.formula_guard import unguard
from lookupsite.engine.formats.headers import is_numbered
from lookupsite.engine.formats.later_files import check_sheet_is_clear, with_fitting_quotes
from lookupsite.engine.formats.options import Expected, FileOptions, Layout
from lookupsite.engine.formats.reader import inspect_file
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.names import find_name, quoted, suggest_name
from lookupsite.engine.values import numbers
from lookupsite.engine.values.types import TYPES, TableColumn, TypeSurvey
from lookupsite.errors import Refusal

_LASTING_OPTIONS = ("sheet", "member", "language", "date_order")


def is_leftover(name: str, filled_bytes: int, wanted: Container[str]) -> bool:
    """No header and no filled cell: what trailing separators leave behind is not a column."""
    return not filled_bytes and is_numbered(name) and name not in wanted


def inspect_for_lookup(
    source: Source,
    options: FileOptions,
    usual: FileOptions,
    key: Sequence[str],
    known: Sequence[str],
    limits: Limits,
    is_update: bool = False,
) -> Layout:
    """`usual` was chosen for earlier files, and `known` are the columns that they had.

    How one file was saved says little of the next, so the usual delimiter, titles and the like give
    way if the columns are not found by them, and the usual footer and quoting if the file shows no
    need of them. The usual sheet does not: another year's has the same columns.
    """
    code_page = None if (usual.encoding or "utf").startswith("utf") else usual.encoding
    expected = Expected.columns([*key, *known], code_page, usual.skip_footer or 0)
    usual = replace(
        usual, encoding=None, skip_footer=None if usual.skip_footer else usual.skip_footer
    )
    if options.quote or options.escape:
        usual = replace(usual, quote=None, escape=None)
    lasting = FileOptions(**{name: getattr(usual, name) for name in _LASTING_OPTIONS})

    def fits(names: Sequence[str]) -> bool:
        if not is_update:
            return expected.is_met_by(names)
        # The key alone is no proof: any reading of a file with no header has `column_1`.
        has_more = expected.count_in(names) > len(key)
        return expected.is_met_by(names) or (has_more and Expected.columns(key).is_met_by(names))

    def inspect(defaults: FileOptions) -> Layout:
        chosen = options.over(defaults)
        layout = inspect_file(source, chosen, limits, expected)
        # After a file with no header, the next has none either, unless it shows one.
        is_bare = known and all(map(is_numbered, known)) and not set(known) <= set(layout.names)
        if is_bare and options.header is None and format_of(layout).has_header_row:
            layout = inspect_file(source, replace(chosen, header=False), limits, expected)
        # Only text is written with a decimal comma.
        return replace(layout, decimal=options.decimal) if format_of(layout).is_typed else layout

    def inspect_as_usual() -> Layout | None:
        try:
            layout = with_fitting_quotes(source, inspect, usual, limits)
        except Refusal as refusal:
            if refusal.code == "quote":  # a question, which a guess must not answer
                raise
            return None
        return layout if not names_are_final(layout) or fits(layout.names) else None

    layout = (inspect_as_usual() if usual != lasting else None) or inspect(lasting)
    if known and format_of(layout).has_sheets and not (options.sheet or usual.sheet):
        check_sheet_is_clear(
            source, lambda name: inspect(replace(lasting, sheet=name)), layout, key, fits
        )
    return layout


def names_are_final(layout: Layout) -> bool:
    """A JSON file or a MaxMind database may bring a new name in any record."""
    return not (format_of(layout).is_nested or format_of(layout).has_late_names)


def known_names(headers: Sequence[str], known: Iterable[str]) -> dict[str, str]:
    """Each header's column: a known one that it differs from just by case or spacing, or itself."""
    known = list(known)
    plain = unguard(texts(headers)).to_pylist()
    plain = plain if len(set(plain)) == len(plain) else headers
    names = {name: name for name in plain}
    spare = sorted(set(plain) - set(known))
    for name in known:
        if name not in names and (alike := find_name(name, spare)):
            names[alike] = name
            spare.remove(alike)
    return dict(zip(headers, names.values(), strict=True))


def column_named(wanted: str, names: Sequence[str], purpose: str) -> str:
    if (name := find_name(wanted.strip(), names)) is None:
        raise Refusal(
            f"The file has no column {quoted(wanted)} {purpose}. {suggest_name(wanted, names)}",
            "unknown_column",
            column=wanted,
        )
    return name


def check_none_missing(known: Iterable[str], names: Sequence[str]) -> None:
    known, present = list(known), set(names)
    if missing := [name for name in known if name not in present]:
        nearest = suggest_name(missing[0], [name for name in names if name not in known])
        raise Refusal(
            f"The file lacks the column{'s' * (len(missing) > 1)} "
            f"{', '.join(map(quoted, missing[:20]))}. A new version needs every column of the "
            f"active one, even if it is empty. {nearest}".strip(),
            "missing_columns",
        )


def check_type_names(types: dict[str, str]) -> None:
    for name, type_ in types.items():
        if type_ not in TYPES:
            raise Refusal(
                f"{quoted(type_)} is not a type. For {quoted(name)}, choose from "
                f"{', '.join(TYPES)}."
            )


def survey_for(
    name: str, existing: TableColumn | None, asked: str | None, **settings: Any
) -> TypeSurvey:
    """It checks the type that is asked for or that the column has, and else infers one."""
    if existing and asked not in (None, "text", existing.type):
        raise Refusal(
            f"Column {quoted(existing.name)} has the type {existing.type}, and cannot become "
            f"{asked}. A column that exists can only be widened to text.",
            "retyped",
            column=existing.name,
        )
    if asked or not existing:
        return TypeSurvey(name, asked, **settings)
    return TypeSurvey(name, existing.type, inherited=not existing.is_chosen, **settings)


# A column has one decimal mark or date order, so new cells must agree with the old ones.


_IN_WORDS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}


def hints_from(column: TableColumn) -> dict[str, str | None]:
    """How to read a new cell that could be read in two ways: as the column's other cells are."""
    if column.type == "number":
        return {"decimal": column.format or "."}
    return {"date_order": column.format}


def joint_column(
    old: TableColumn, old_cells: Text, new: TableColumn, new_cells: Text
) -> TableColumn:
    """The column that holds both sets of cells."""
    if new.type == "text" or old.format == new.format:
        return new
    before, now = _relied_on(old, old_cells), _relied_on(new, new_cells)
    if before and now:
        raise Refusal(
            f"Column {quoted(new.name)} is written with {_IN_WORDS[before]}, but the new cells "
            f"with {_IN_WORDS[now]}. Write them alike, or make the column text.",
            "misfit",
            column=new.name,
        )
    return replace(new, format=old.format) if before else new


def _relied_on(column: TableColumn, cells: Text) -> str | None:
    """The format without which some cell would be misread."""
    if column.type != "number" or column.format:
        return column.format
    flags = (numbers.parse_numbers(cells[rows]).flags for rows in spool.row_slices(cells))
    return "." if any((found & (numbers.POINT | numbers.COMMA)).any() for found in flags) else None
