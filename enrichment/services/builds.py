"""Building a version's table, on the version that is active when its turn comes."""

import shutil

import msgspec

from enrichment.models import LookupVersion
from enrichment.services.edits import describe_edits, summary_of
from enrichment.services.storage import empty_table_like, save_table, table_of
from lookupsite.common.limits import lookup_limits
from lookupsite.engine.columns import arrays
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.limits import format_size
from lookupsite.engine.tables.build import Base, Built, from_changes, from_file
from lookupsite.engine.tables.conflicts import Seen
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.models import StoredFile
from lookupsite.files.uploads import new_file
from lookupsite.jobs.attempts import Attempt

_READING_SHARE = 0.7  # of the progress bar


def build_on_active(version: LookupVersion, attempt: Attempt) -> None:
    """Store its table, and fill in what describes that. The row is not saved."""
    version.parent = version.lookup.active
    _fill(version, _build_table(version, version.parent, attempt), attempt)


def _build_table(version: LookupVersion, base: LookupVersion | None, attempt: Attempt) -> Built:
    spec = version.spec.completed(base)
    inherited = base.duplicates if base else ""
    version.duplicates = inherited if spec.duplicates_once else spec.kept_rows or ""
    rows_of = table_of if spec.is_partial else empty_table_like
    start = Base(rows_of(base), base.key, version.lookup.usual_options) if base else None
    if version.file:
        version.file = _own_copy(version.file)
        source = version.file.source()
        return from_file(
            source,
            spec,
            start,
            lookup_limits(),
            lambda done: attempt.progress(done * _READING_SHARE),
        )
    assert start is not None  # only a lookup that has rows can be edited
    assert spec.changes is not None
    built = from_changes(spec, start, _seen(version, spec.changes.seen))
    if (edits := built.edits) and version.description == summary_of(spec.changes):
        version.description = describe_edits(*map(len, (edits.added, edits.updated, edits.deleted)))
    return built


def _seen(version: LookupVersion, number: int | None) -> Seen | None:
    versions = version.lookup.versions
    if (seen := versions.exclude(id=version.parent_id).filter(number=number or 0).first()) is None:
        return None
    line = version.lookup.line_to(version.parent_id)
    between = line[line.index(seen.id) + 1 :] if seen.id in line else []
    rekeyings = dict(versions.filter(id__in=between).values_list("id", "rekeyed"))
    return Seen(table_of(seen), [rekeyings[id] for id in between])


def _own_copy(file: StoredFile) -> StoredFile:
    """A version keeps its original file, and an object in a bucket may be replaced."""
    if not file.address:
        return file
    copy = new_file(file.name, file.size)
    with file.source().open() as original, store.create(copy.key) as stored:
        shutil.copyfileobj(original, stored, 8 << 20)
    copy.save()
    return copy


def _fill(version: LookupVersion, built: Built, attempt: Attempt) -> None:
    table, layout, limits = built.table, built.layout, lookup_limits()
    version.size = sum(len(arrays.content(cells)) for cells in table.cells.values())
    if version.size > limits.file_bytes:
        size = format_size(limits.file_bytes)
        raise Refusal(f"The lookup would be over the size limit of {size}. Split it.", "limit")
    version.key, version.rows, version.empty_values = built.key, table.size, [*table.empty_values]
    version.columns = [
        msgspec.to_builtins(column) | {"type": column.type} for column in table.columns.values()
    ]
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
