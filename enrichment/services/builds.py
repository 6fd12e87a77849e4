"""Building a version's table, on the version that is active when its turn comes."""

import dataclasses
import shutil

import msgspec
from msgspec.structs import replace

from enrichment.models import LookupVersion, VersionStatus
from enrichment.services.edits import describe_edits, summary_of
from enrichment.services.lookups import find_version
from enrichment.services.storage import empty_table_like, save_table, table_of
from lookupsite.common.limits import lookup_limits
from lookupsite.engine.columns import arrays
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.limits import format_size
from lookupsite.engine.names import find_name, free_name
from lookupsite.engine.tables.build import (
    Base,
    Built,
    from_changes,
    from_file,
    from_rows,
    renamed_keys,
)
from lookupsite.engine.tables.changes import renamed
from lookupsite.engine.tables.conflicts import Seen
from lookupsite.engine.tables.loader import lookup_parts
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.models import StoredFile
from lookupsite.files.sets import file_set
from lookupsite.files.uploads import new_file
from lookupsite.jobs.attempts import Attempt

_READING_SHARE = 0.7  # of the progress bar


def build_on_active(version: LookupVersion, attempt: Attempt) -> None:
    """Store its table, and fill in what describes that. The row is not saved."""
    lookup, spec = version.lookup, version.spec
    # A change names columns as they were when it was made, though some may have been renamed.
    made_on = version.parent if version.status == VersionStatus.HELD else None
    if spec.changes is not None and spec.changes.seen:
        made_on = lookup.versions.filter(number=spec.changes.seen).first()
    base = version.parent = lookup.active
    if spec.restores:
        old = find_version(lookup, spec.restores)
        _fill(version, Built(table_of(old), old.key, old.notes), old.column_ids, attempt)
        version.duplicates, version.needs_bom = old.duplicates, old.needs_bom
        return
    then = base.names_like(made_on) if base and made_on else {}
    if version.file:
        version.file = own_copy(version.file)
        if base and spec.scheduled and _has_first_names(version.file, spec, base):
            then = _first_names(base)
    built = _build_table(version, base, made_on, then, attempt)
    ids = {then.get(name, name): id for name, id in (base.column_ids if base else {}).items()}
    now = {old: name for name, old in then.items()}
    if (changes := spec.changes) is not None:
        renames, gone = changes.rename_columns, changes.drop_columns
        ids = {renames.get(name, name): id for name, id in ids.items() if name not in gone}
        now = {old: name for old, name in now.items() if old not in renames and old not in gone}
    table, key = renamed(built.table, now), [now.get(name, name) for name in built.key]
    built = dataclasses.replace(
        built, table=table, key=key, rekeyed=renamed_keys(built.rekeyed, now)
    )
    _fill(version, built, {now.get(name, name): id for name, id in ids.items()}, attempt)


def _first_names(version: LookupVersion) -> dict[str, str]:
    return {name: id for name, id in version.column_ids.items() if id != name}


def _has_first_names(file: StoredFile, spec: ImportSpec, base: LookupVersion) -> bool:
    """A feed knows nothing of renames, so it has the first names unless its header shows new ones.

    Names that only changed places show nothing, since the header is then the same either way.
    """
    if not (first := _first_names(base)):
        return False
    usual, limits = base.lookup.usual_options, lookup_limits()
    try:
        with lookup_parts(file.sources(), spec.completed(base), usual, base.names, limits) as parts:
            header = [name for layout in parts.layouts.values() for name in layout.names]
    except Refusal:  # it may be for want of today's names. If not, the build will say so too
        return True
    new, old = ({n for n in names if find_name(n, header)} for names in (first, first.values()))
    return new <= old or len(new) < len(old)


def _build_table(
    version: LookupVersion,
    base: LookupVersion | None,
    made_on: LookupVersion | None,
    then: dict[str, str],
    attempt: Attempt,
) -> Built:
    spec, start = version.spec.completed(base), None
    inherited = base.duplicates if base else ""
    version.duplicates = inherited if spec.duplicates_once else spec.kept_rows or ""
    if base:
        table = table_of(base) if spec.is_partial else empty_table_like(base)
        key = [then.get(name, name) for name in base.key]
        start = Base(renamed(table, then), key, version.lookup.usual_options)
        spec = replace(spec, key=version.spec.key or key)
    if version.file:
        source = version.file.sources()
        return from_file(
            source,
            spec,
            start,
            lookup_limits(),
            lambda done: attempt.progress(done * _READING_SHARE),
        )
    assert spec.changes is not None
    if start is None:
        return from_rows(spec)
    is_stale = made_on and spec.changes.seen and made_on != base
    built = from_changes(spec, start, _seen(version, made_on) if made_on and is_stale else None)
    if (edits := built.edits) and version.description == summary_of(spec.changes):
        counts = map(len, (edits.added, edits.updated, edits.deleted))
        version.description = describe_edits(spec.changes, *counts)
    return built


def _seen(version: LookupVersion, seen: LookupVersion) -> Seen:
    line = version.lookup.line_to(version.parent_id)
    between = line[line.index(seen.id) + 1 :] if seen.id in line else []
    found = version.lookup.versions.defer("spec_data").in_bulk(between)
    rekeyings = [renamed_keys(found[id].rekeyed, found[id].renames_to(seen)) for id in between]
    return Seen(table_of(seen), rekeyings)


def own_copy(file: StoredFile) -> StoredFile:
    """A version keeps its original file, and an object in a bucket may be replaced."""
    if not file.address:
        return file
    copies, paths = [], {}
    for source in file.sources():
        copies.append(copy := new_file(source.name, source.size))
        with source.open() as original, store.create(copy.key) as stored:
            shutil.copyfileobj(original, stored, 8 << 20)
        copy.save()
        paths[copy.id] = source.name.removeprefix("s3://")
    return file_set(copies, paths)


def _fill(version: LookupVersion, built: Built, ids: dict[str, str], attempt: Attempt) -> None:
    """`ids` are those of the columns that are not new, by name."""
    table, layout, limits = built.table, built.layout, lookup_limits()
    version.size = sum(len(arrays.content(cells)) for cells in table.cells.values())
    if version.size > limits.file_bytes:
        size = format_size(limits.file_bytes)
        raise Refusal(f"The lookup would be over the size limit of {size}. Split it.", "limit")
    version.key, version.rows, version.empty_values = built.key, table.size, [*table.empty_values]
    version.columns = [
        msgspec.to_builtins(column) | {"type": column.type} for column in table.columns.values()
    ]
    taken = set(ids.values())
    for column in version.columns:
        taken.add(id := ids.get(column["name"]) or free_name(column["name"], taken))
        if id != column["name"]:
            column["id"] = id
    version.rekeyed = list(built.rekeyed)
    version.notes = {name: count for name, count in built.notes.items() if count}
    if layout:
        plain = layout.encoding in (None, "utf-8") and not format_of(layout).has_sheets
        version.needs_bom = layout.has_bom or not plain
    elif version.parent:
        version.needs_bom = version.parent.needs_bom
    attempt.progress(0.8)
    version.table_key = save_table(version, table)
    attempt.progress(0.9)
