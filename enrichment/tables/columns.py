"""Matching a file's columns with those that the lookup has and the user named."""

from collections.abc import Container, Iterable, Sequence

from msgspec.structs import replace

from lookupsite.errors import Refusal
from lookupsite.tabular.arrays import texts
from lookupsite.tabular.formulas import unguard
from lookupsite.tabular.headers import is_numbered
from lookupsite.tabular.limits import Limits
from lookupsite.tabular.names import find_name, quoted, suggest_name
from lookupsite.tabular.options import FileOptions, Layout
from lookupsite.tabular.reading import inspect_file
from lookupsite.tabular.source import Source
from lookupsite.tabular.values.types import TYPES, TableColumn


def is_leftover(name: str, filled_bytes: int, wanted: Container[str]) -> bool:
    """No header and no filled cell: what trailing separators leave behind is not a column."""
    return not filled_bytes and is_numbered(name) and name not in wanted


def options_for(
    source: Source, options: FileOptions, known: Sequence[str], limits: Limits
) -> FileOptions:
    """The next file of a lookup that came without a header has none either, unless it shows one."""
    if options.header is not None or not known or not all(map(is_numbered, known)):
        return options
    layout = inspect_file(source, options, limits)
    headed = layout.format not in ("csv", "xlsx") or set(known) <= set(layout.names)
    return options if headed else replace(options, header=False)


def names_are_final(layout: Layout) -> bool:
    """A JSON file may bring a new name in any record."""
    return layout.format not in ("json", "jsonl")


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


def type_to_check(existing: TableColumn | None, asked: str | None) -> str | None:
    """The type that a column's cells must fit, or None if it is to be inferred."""
    if existing and asked not in (None, "text", existing.type):
        raise Refusal(
            f"Column {quoted(existing.name)} has the type {existing.type}, and cannot become "
            f"{asked}. A column that exists can only be widened to text.",
            "retyped",
            column=existing.name,
        )
    return asked or (existing.type if existing else None)
