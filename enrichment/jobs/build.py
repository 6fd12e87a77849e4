"""Building a version, on the one that is active when its turn comes."""

import shutil

import msgspec

from enrichment import hooks
from enrichment.actions.activating import BaseChanged, switch_to
from enrichment.actions.editing import describe_edits, summary_of
from enrichment.jobs.refresh import mail_about
from enrichment.models import BUILT, Lookup, LookupVersion, Status
from enrichment.stored import delete_table, save_table, table_of
from enrichment.tables.building import Base, Built, from_changes, from_file
from enrichment.tables.targets import Seen
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.incoming import new_file
from lookupsite.files.models import StoredFile
from lookupsite.jobs.attempt import Attempt, Superseded
from lookupsite.limits import lookup_limits
from lookupsite.tabular import arrays
from lookupsite.tabular.limits import spell_size

_READING_SHARE = 0.7  # of the progress bar


def build(job: Attempt) -> None:
    while version := LookupVersion.objects.filter(id=job.subject, status=Status.PROCESSING).first():
        build_on_active(version, job)
        reason = _reason_to_hold(version, version.parent)
        held = bool(reason) or version.recipe.hold
        try:
            if not held:
                hooks.prepare(version)
            with job.commit():
                _finish(version, held, reason)
        except BaseChanged:
            delete_table(version.table_key)
        except (Refusal, Superseded):
            delete_table(version.table_key)
            raise


def build_on_active(version: LookupVersion, job: Attempt) -> None:
    """Store its table, and fill in what describes that. The row is not saved."""
    version.parent = version.lookup.active
    _fill(version, _follow_recipe(version, version.parent, job), job)


def fail(job: Attempt, refusal: Refusal) -> None:
    version = LookupVersion.objects.filter(id=job.subject, status=Status.PROCESSING).first()
    if version is None:
        return
    # PostgreSQL cannot store the NUL that a cell may hold.
    details = msgspec.json.encode({"code": refusal.code, **refusal.details})
    version.fault = msgspec.json.decode(details.replace(rb"\u0000", rb"\ufffd"))
    version.status, version.error = Status.FAILED, refusal.message.replace("\0", "\ufffd")
    version.save()
    if version.recipe.scheduled:
        mail_about(version.lookup, "failed", version.error, version)


def revive(job: Attempt) -> None:
    failed = LookupVersion.objects.filter(id=job.subject, status=Status.FAILED)
    failed.update(status=Status.PROCESSING, error="", fault={})


def _follow_recipe(version: LookupVersion, base: LookupVersion | None, job: Attempt) -> Built:
    recipe = version.recipe.completed(base)
    inherited = base.duplicates if base else ""
    version.duplicates = inherited if recipe.duplicates_once else recipe.kept_rows or ""
    start = Base(table_of(base), base.key, version.lookup.usual_options) if base else None
    if version.file:
        version.file = _own_copy(version.file)
        source = version.file.source()
        return from_file(
            source, recipe, start, lookup_limits(), lambda done: job.progress(done * _READING_SHARE)
        )
    assert start is not None  # only a lookup that has rows can be edited
    assert recipe.changes is not None
    built = from_changes(recipe, start, _seen(version, recipe.changes.seen))
    if (edits := built.edits) and version.description == summary_of(recipe.changes):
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


def _fill(version: LookupVersion, built: Built, job: Attempt) -> None:
    table, layout, limits = built.table, built.layout, lookup_limits()
    version.size = sum(len(arrays.content(cells)) for cells in table.cells.values())
    if version.size > limits.file_bytes:
        size = spell_size(limits.file_bytes)
        raise Refusal(f"The lookup would be over the size limit of {size}. Split it.", "limit")
    version.key, version.rows, version.empty_values = built.key, table.size, [*table.empty_values]
    version.columns = [
        msgspec.to_builtins(column) | {"type": column.type} for column in table.columns.values()
    ]
    version.rekeyed = list(built.rekeyed)
    version.notes = {name: count for name, count in built.notes.items() if count}
    if layout:
        plain = layout.encoding in (None, "utf-8") and layout.format != "xlsx"
        version.needs_bom = layout.has_bom or not plain
    elif version.parent:
        version.needs_bom = version.parent.needs_bom
    job.progress(0.8)
    version.table_key = save_table(version, table)
    job.progress(0.9)


def _reason_to_hold(version: LookupVersion, base: LookupVersion | None) -> str:
    newer = version.lookup.versions.filter(number__gt=version.number, status__in=BUILT)
    if newer.exists():
        return "It was retried after newer versions had been built."
    before, now = (base.rows or 0) if base else 0, version.rows or 0
    if version.recipe.scheduled and now * 2 < before:
        return f"The refresh would drop over half of the rows, from {before:,} to {now:,}."
    return ""


def _finish(version: LookupVersion, held: bool, reason: str) -> None:
    lookup: Lookup = version.lookup.locked()
    if lookup.active_id != version.parent_id:
        raise BaseChanged
    version.status = Status.HELD
    version.fault = {"code": "held", "reason": reason} if reason else {}
    version.save()
    if not held:
        switch_to(lookup, version)
    elif reason and version.recipe.scheduled:
        mail_about(lookup, "is held", f"{reason} Activate it, or discard it.", version)
