"""Making and changing lookups without a file. One save is one new version."""

import io
from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.utils.text import capfirst
from msgspec.structs import replace

from enrichment.models import Lookup, LookupVersion, VersionStatus
from enrichment.services.columns import check_column_names, checked_columns
from enrichment.services.lookups import check_name, describe_lookup, find_version
from enrichment.services.rows import column_in
from enrichment.services.versions import (
    add_version,
    at_once,
    create_lookup,
    refusal_of,
    withdraw_version,
)
from lookupsite.common.limits import lookup_limits
from lookupsite.engine.formats.options import NONE, FileOptions
from lookupsite.engine.formats.reader import inspect_file
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import format_size
from lookupsite.engine.names import counted, quoted
from lookupsite.engine.tables.build import from_rows
from lookupsite.engine.tables.columns import check_type_names
from lookupsite.engine.tables.rows import cleaned, whole_rows
from lookupsite.engine.tables.specs import Cells, Changeset, ImportSpec, RowChange
from lookupsite.errors import Refusal
from lookupsite.jobs.worker import in_process
from lookupsite.tenants.scope import current_name

MOST_CHANGES = 10_000
_THINGS_SAID = 8
_SETTINGS = {
    "key": "the key",
    "duplicates": "which rows of a repeated key stay",
    "empty_values": "the words that count as empty",
}


@transaction.atomic
def edit_rows(
    lookup: Lookup,
    changes: Changeset,
    description: str = "",
    hold: bool = False,
    replaces: int | None = None,
) -> LookupVersion:
    """`replaces` is the number of a failed version whose changes these are, corrected."""
    seen = find_version(lookup, changes.seen)
    changes = checked_columns(changes, seen)
    if not changes or len(changes) > MOST_CHANGES:
        raise Refusal(
            f"One save changes 1 to {MOST_CHANGES:,} rows, or some columns. For more, merge a file "
            "into the lookup.",
            "limit" if changes else "invalid",
        )
    names = changes.names_after(seen.names)
    key = [changes.rename_columns.get(name, name) for name in seen.key]
    changes = replace(
        changes,
        seen=seen.number,
        checks_keys=changes.seen is not None,
        add=[checked_cells(cells, names) for cells in changes.add],
        put=[checked_cells(cells, names) for cells in changes.put],
        update=[_checked_change(change, seen, names, key) for change in changes.update],
        delete=[_checked_change(change, seen, names, key) for change in changes.delete],
    )
    types = {column_in(name, names): "text" for name in changes.widen}
    spec = ImportSpec(changes=changes, types=types, hold=hold)
    _withdraw_earlier_tries(lookup, changes, key, replaces)
    return add_version(lookup, None, spec, description or summary_of(changes))


def save_edits(
    lookup: Lookup,
    changes: Changeset,
    description: str = "",
    hold: bool = False,
    replaces: int | None = None,
) -> LookupVersion:
    """`edit_rows` for somebody who is waiting: on a small table it is done, or refused, at once."""
    with at_once(lookup):
        version = edit_rows(lookup, changes, description, hold, replaces)
    _refuse_if_failed(version)
    return version


def _withdraw_earlier_tries(
    lookup: Lookup, changes: Changeset, key: list[str], replaces: int | None
) -> None:
    """A worker's refusal stays as a failed version only until its author saves those rows again."""
    failed = lookup.locked().versions.filter(status=VersionStatus.FAILED, author=current_name())
    for version in failed.filter(file=None):
        earlier = version.spec.changes
        if earlier and (
            version.number == replaces or _touched(earlier, key) <= _touched(changes, key)
        ):
            withdraw_version(version)


def _touched(changes: Changeset, key: list[str]) -> set[object]:
    """The rows and columns that it names."""
    named = [*changes.update, *changes.delete]
    keyed = [*changes.add, *changes.put, *(each.key for each in named if each.key)]
    return {
        *((changes.seen, each.id) for each in named if each.id is not None),
        *(tuple(cells.get(name, "") for name in key) for cells in keyed),
        *(*changes.add_columns, *changes.rename_columns, *changes.drop_columns),
    }


def details_of(lookup: Lookup) -> dict[str, Any]:
    """What `change_lookup` can change, as it is now."""
    tags = [tag.name for tag in lookup.tags.all()]
    details = {"name": lookup.name, "description": lookup.description, "tags": tags}
    return details | settings_of(lookup.current)


def settings_of(version: LookupVersion) -> dict[str, Any]:
    duplicates = version.duplicates or "fail"
    return {"key": version.key, "duplicates": duplicates, "empty_values": version.empty_values}


def change_lookup(lookup: Lookup, **changes: Any) -> None:
    """Takes what `describe_lookup` does, and `key`, `duplicates` and `empty_values`.

    Those three decide what rules find, so a change to one is a new version.
    """
    asked = {name: changes.pop(name) for name in _SETTINGS if name in changes}
    if asked.get("key") == []:
        raise Refusal("A lookup needs a key. Name at least one column.")
    if "key" in asked and lookup.active:
        asked["key"] = list(dict.fromkeys(column_in(n, lookup.active.names) for n in asked["key"]))
    asked = {name: new for name, new in asked.items() if new != settings_of(lookup.current)[name]}
    check_name(changes.get("name", lookup.name), lookup)
    if asked:  # first, so that a refusal leaves the rest alone too
        find_version(lookup)
        description = f"Changed {' and '.join(_SETTINGS[name] for name in asked)}"
        with at_once(lookup):
            version = add_version(
                lookup, None, ImportSpec(changes=Changeset(), **asked), description
            )
        _refuse_if_failed(version)
    describe_lookup(lookup, **changes)


def _refuse_if_failed(version: LookupVersion) -> None:
    """A change that failed while its author waited is theirs to fix, and leaves no version."""
    version.refresh_from_db()
    if version.status == VersionStatus.FAILED:
        withdraw_version(version)
        raise refusal_of(version)


def _checked_change(
    change: RowChange, seen: LookupVersion, names: list[str], key_names: list[str]
) -> RowChange:
    if (change.id is None) == (change.key is None):
        raise Refusal("Name each row to update or delete either by its id or by its key.")
    if change.id is not None and not 0 <= change.id < (seen.rows or 0):
        raise Refusal(f"Version {seen.number} has no row with the id {change.id}.")
    key = None if change.key is None else checked_cells(change.key, names)
    if key is not None and key.keys() != set(key_names):
        raise Refusal(f"A row's key is its {', '.join(map(quoted, key_names))}. Give just those.")
    return RowChange(change.id, key, checked_cells(change.cells, names))


def checked_cells(cells: Cells, names: list[str]) -> Cells:
    largest, checked = lookup_limits().cell_bytes, {}
    for given, cell in cells.items():
        name = column_in(given, names)
        if len(cell.encode()) > largest:
            raise Refusal(
                f"A cell is over the limit of {format_size(largest)}. Shorten it.", "limit"
            )
        if "\0" in cell:
            raise Refusal(f"A cell in column {quoted(name)} holds a NUL character. Take it out.")
        checked[name] = cell.strip()
    return checked


def summary_of(changes: Changeset) -> str:
    """What is asked for. Once the version is built, its description says what was done."""
    changed = len(changes.update) + len(changes.put)
    return describe_edits(changes, len(changes.add), changed, len(changes.delete))


def describe_edits(changes: Changeset, added: int, changed: int, deleted: int) -> str:
    counts = {"added": added, "changed": changed, "deleted": deleted}
    said = [f"{verb} {counted(n, 'row')}" for verb, n in counts.items() if n]
    said += [f"added the column {quoted(name)}" for name in changes.add_columns]
    said += [
        f"renamed {quoted(old)} to {quoted(new)}" for old, new in changes.rename_columns.items()
    ]
    said += [f"dropped the column {quoted(name)}" for name in changes.drop_columns]
    return str(capfirst(", ".join(said[:_THINGS_SAID]) + ", and more" * (len(said) > _THINGS_SAID)))


# A new lookup, from rows that were typed, pasted or sent as JSON.


def create_typed_lookup(
    name: str, columns: Sequence[str], rows: Sequence[Cells], spec: ImportSpec, **details: Any
) -> Lookup:
    """`details` are those of `create_lookup`. It is built at once, or else refused."""
    if not (columns := [column.strip() for column in columns]):
        raise Refusal("A lookup needs a column. Name at least one.")
    if len(rows) > MOST_CHANGES:
        raise Refusal(f"Up to {MOST_CHANGES:,} rows can be sent this way. Upload a file.", "limit")
    check_column_names(columns, columns)
    check_type_names(spec.types)
    added = [checked_cells(row, columns) for row in rows]
    spec = replace(
        spec,
        key=list(dict.fromkeys(column_in(each, columns) for each in spec.key)),
        types={column_in(each, columns): type_ for each, type_ in spec.types.items()},
        changes=Changeset(add_columns=columns, add=[row for row in added if any(row.values())]),
    )
    if spec.key:
        from_rows(spec)
    with in_process():
        lookup = create_lookup(name, None, spec, **details)
    lookup.refresh_from_db()
    return lookup


def read_pasted(text: str) -> tuple[list[str], list[Cells]]:
    """The names in the first line, and the rows. Spreadsheets put tabs between copied cells."""
    data, limits = text.lstrip("\r\n").encode(), lookup_limits()
    source = Source("pasted.txt", len(data), lambda: io.BytesIO(data))
    first_line = data.partition(b"\n")[0]
    delimiter = next((each for each in "\t;," if each.encode() in first_line), "\t")
    options = FileOptions(
        encoding="utf-8", delimiter=delimiter, comment=NONE, header=True, skip_rows=0, skip_footer=0
    )
    layout = inspect_file(source, options, limits)
    rows: list[Cells] = []
    for batch in whole_rows(source, layout, limits):
        cells = [cleaned(column).to_pylist() for column in batch.cells.values()]
        rows += (dict(zip(batch.cells, row, strict=True)) for row in zip(*cells, strict=True))
        if len(rows) > MOST_CHANGES:
            break  # they are too many, and are refused
    return layout.names, rows
