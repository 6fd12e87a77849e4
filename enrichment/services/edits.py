"""Changing rows without a file. One save is one new version."""

from typing import Any

from msgspec.structs import replace

from enrichment.models import Lookup, LookupVersion, VersionStatus
from enrichment.services.lookups import check_name, describe_lookup, find_version
from enrichment.services.versions import add_version, at_once, refusal_of, withdraw_version
from lookupsite.common.limits import lookup_limits
from lookupsite.engine.limits import format_size
from lookupsite.engine.names import counted, find_name, quoted, suggest_name
from lookupsite.engine.tables.specs import Cells, Changeset, ImportSpec, RowChange
from lookupsite.errors import Refusal

MOST_CHANGES = 10_000
_SETTINGS = {
    "key": "the key",
    "duplicates": "which rows of a repeated key stay",
    "empty_values": "the words that count as empty",
}


def edit_rows(
    lookup: Lookup, changes: Changeset, description: str = "", hold: bool = False
) -> LookupVersion:
    if not 0 < len(changes) <= MOST_CHANGES:
        raise Refusal(
            f"One save changes 1 to {MOST_CHANGES:,} rows. For more, merge a file into the lookup.",
            "limit" if len(changes) else "invalid",
        )
    seen = find_version(lookup, changes.seen)
    changes = replace(
        changes,
        seen=seen.number,
        checks_keys=changes.seen is not None,
        add=[_checked(cells, seen) for cells in changes.add],
        put=[_checked(cells, seen) for cells in changes.put],
        update=[_checked_change(change, seen) for change in changes.update],
        delete=[_checked_change(change, seen) for change in changes.delete],
    )
    types = {_column(name, seen.names): "text" for name in changes.widen}
    spec = ImportSpec(changes=changes, types=types, hold=hold)
    return add_version(lookup, None, spec, description or summary_of(changes))


def save_edits(
    lookup: Lookup, changes: Changeset, description: str = "", hold: bool = False
) -> LookupVersion:
    """`edit_rows` for somebody who is waiting: on a small table it is done, or refused, at once."""
    with at_once(lookup):
        version = edit_rows(lookup, changes, description, hold)
    _refuse_if_failed(version)
    return version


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
        asked["key"] = list(dict.fromkeys(_column(n, lookup.active.names) for n in asked["key"]))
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


def _checked_change(change: RowChange, seen: LookupVersion) -> RowChange:
    if (change.id is None) == (change.key is None):
        raise Refusal("Name each row to update or delete either by its id or by its key.")
    if change.id is not None and not 0 <= change.id < (seen.rows or 0):
        raise Refusal(f"Version {seen.number} has no row with the id {change.id}.")
    key = None if change.key is None else _checked(change.key, seen)
    if key is not None and key.keys() != set(seen.key):
        raise Refusal(f"A row's key is its {', '.join(map(quoted, seen.key))}. Give just those.")
    return RowChange(change.id, key, _checked(change.cells, seen))


def _column(given: str, names: list[str]) -> str:
    if (name := find_name(given, names)) is None:
        raise Refusal(f"The lookup has no column {quoted(given)}. {suggest_name(given, names)}")
    return name


def _checked(cells: Cells, seen: LookupVersion) -> Cells:
    names, largest, checked = seen.names, lookup_limits().cell_bytes, {}
    for given, cell in cells.items():
        name = _column(given, names)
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
    return describe_edits(len(changes.add), changed, len(changes.delete))


def describe_edits(added: int, changed: int, deleted: int) -> str:
    counts = {"added": added, "changed": changed, "deleted": deleted}
    return ", ".join(f"{verb} {counted(n, 'row')}" for verb, n in counts.items() if n).capitalize()
