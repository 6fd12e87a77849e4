"""Pipelines: saving, importing, restoring, pausing and deleting. Each save is a `save_pipeline`."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

import msgspec
from django.db import IntegrityError, transaction
from django.utils import timezone
from msgspec.structs import replace

from enrichment.models import Lookup, LookupVersion, fold
from enrichment.services.tags import tags_named
from lookupsite.engine.documents.document import Document, LookupRule
from lookupsite.engine.names import quoted
from lookupsite.errors import Conflict, Missing, Refusal
from lookupsite.jobs.queue import cancel, enqueue
from lookupsite.tenants.audit import audit
from lookupsite.tenants.models import Member, new_id
from lookupsite.tenants.scope import current_name
from rules.models import Change, KeyChange, Pipeline, Revision, Rule
from rules.services.changes import changes_between, summarize
from rules.services.plans import waiting_rules
from rules.services.validation import Checked, check, read_document

_TRIES = 5
_EDITORS_AT_ONCE = 20  # each round of tries lets one of them through


class _LookupChanged(Exception):
    pass


class _PipelineChanged(Conflict):
    def __init__(self) -> None:
        message = "Somebody else changed this pipeline a moment ago. Look at it, and try again."
        super().__init__(message, "changed")


def change_pipeline(
    pipeline: Pipeline, edit: Callable[[Pipeline], Any], note: str = ""
) -> Pipeline:
    """Save the document that `edit` makes of the pipeline as it is now.

    If another save gets in between, `edit` is called again, so that neither is lost.
    """
    for _ in range(_EDITORS_AT_ONCE):
        if (current := Pipeline.objects.filter(id=pipeline.id).first()) is None:
            raise Missing("Somebody has deleted this pipeline.", "not_found")
        with suppress(_PipelineChanged):
            return save_pipeline(edit(current), current, note=note, if_unchanged=True)
    raise _PipelineChanged


def save_pipeline(
    data: Any, pipeline: Pipeline | None = None, *, note: str = "", if_unchanged: bool = False
) -> Pipeline:
    """Create a pipeline from a document, or replace that of `pipeline`.

    Call it outside a transaction: it builds indexes. `note` says how it was saved.
    `if_unchanged` refuses to save over a save that came after `pipeline` was read.
    """
    document = read_document(data)
    for _ in range(_TRIES):
        checked = check(document, pipeline)
        waiting = waiting_rules(checked.snapshot)
        try:
            with transaction.atomic():
                _hold_lookups(checked)
                saved = _hold(pipeline, if_unchanged) if pipeline else Pipeline()
                if changes := _store(saved, checked, waiting):
                    _record(saved, checked, changes, note)
                return saved
        except _LookupChanged:
            continue
    raise Conflict("The pipeline's lookups keep changing while it is saved. Try again.", "changed")


def _hold_lookups(checked: Checked) -> None:
    """Keep the lookups as they were checked until the save commits, after which hooks see it."""
    seen = {
        each.id: (each.name, each.active_id, each.removed_at) for each in checked.lookups if each
    }
    rows = Lookup.objects.filter(id__in=seen).order_by("id").select_for_update(no_key=True)
    if {row.id: (row.name, row.active_id, row.removed_at) for row in rows} != seen:
        raise _LookupChanged
    pinned = {used.version_id for used in checked.snapshot.versions if used.pinned}
    if LookupVersion.objects.filter(id__in=pinned).count() < len(pinned):  # one has been pruned
        raise _LookupChanged


def _hold(pipeline: Pipeline, if_unchanged: bool) -> Pipeline:
    held = Pipeline.objects.filter(id=pipeline.id).select_for_update(no_key=True).first()
    if held is None or (if_unchanged and held.revision != pipeline.revision):
        raise _PipelineChanged
    return held


def _store(pipeline: Pipeline, checked: Checked, waiting: set[int]) -> list[Change]:
    """With no changes it keeps its revision, and still tries a failed index again."""
    tags = tags_named(checked.snapshot.document.tags)
    document = replace(checked.snapshot.document, tags=[tag.name for tag in tags])
    pipeline.name, pipeline.folded_name = document.name, fold(document.name)
    pipeline.description = document.description
    pipeline.preparing, pipeline.preparing_error = bool(waiting), ""
    before, ids = pipeline.document if pipeline.saved else None, _rule_ids(pipeline, document)
    changes = changes_between(before, pipeline.rule_ids, document, ids)
    if changes := changes or _relinked(pipeline, checked):
        pipeline.revision, pipeline.updated_at = pipeline.revision + 1, timezone.now()
    pipeline.rule_ids = ids
    pipeline.adopt(replace(checked.snapshot, document=document))
    try:
        pipeline.save()
    except IntegrityError:
        message = f"Another pipeline has the name {quoted(document.name)}. Choose another name."
        raise Refusal(message, "name_taken", path="name") from None
    pipeline.tags.set(tags)
    pipeline.rules.all().delete()
    Rule.objects.bulk_create(
        Rule(
            id=pipeline.rule_ids[position],
            pipeline=pipeline,
            position=position,
            name=rule.name,
            type=rule.type,
            enabled=rule.enabled,
            lookup=checked.lookups[position],
            pinned_version=rule.version if isinstance(rule, LookupRule) else None,
            preparing=position in waiting,
        )
        for position, rule in enumerate(document.rules)
    )
    if waiting:
        enqueue("rules.prepare", pipeline.id, {"revision": pipeline.revision}, serial=pipeline.id)
    return changes


def _relinked(pipeline: Pipeline, checked: Checked) -> list[Change]:
    """An unchanged document can name a new lookup, which has taken a removed one's name."""
    return [
        Change("changed", row.name, [KeyChange("lookup", f"{lookup.name} (removed)", lookup.name)])
        for row, lookup in zip(pipeline.rules.all(), checked.lookups, strict=True)
        if lookup and lookup.id != row.lookup_id
    ]


def _record(pipeline: Pipeline, checked: Checked, changes: list[Change], note: str) -> None:
    is_new = pipeline.revision == 1
    summary = summarize([each for each in changes if each.rule or not is_new])
    summary = ": ".join(filter(None, [note, summary]))
    Revision.objects.create(
        pipeline=pipeline,
        number=pipeline.revision,
        author=current_name(),
        summary="; ".join(filter(None, ["created the pipeline" * is_new, summary])),
        lookup_ids=[lookup and lookup.id for lookup in checked.lookups],
        column_ids={each.id: each.current.column_ids for each in checked.lookups if each},
        changes_data=msgspec.json.encode(changes).decode(),
        document_data=msgspec.json.encode(pipeline.document).decode(),
    )
    audit("created pipeline" if is_new else "changed pipeline", pipeline, summary)


def _rule_ids(pipeline: Pipeline, document: Document) -> list[str]:
    """A document has no ids, so each rule takes that of the saved rule that it is most like."""
    saved = pipeline.document.rules if pipeline.saved else []
    old, new = (
        {position: _likenesses(rule, position) for position, rule in enumerate(rules)}
        for rules in (saved, document.rules)
    )
    ids: dict[int, str] = {}
    for likeness in ("untouched", "identical", "name", "position"):
        for position in sorted(new.keys() - ids.keys()):
            alike = (n for n in old if old[n][likeness] == new[position][likeness])
            if (found := next(alike, None)) is not None:
                ids[position] = pipeline.rule_ids[found]
                del old[found]
    return [ids.get(position) or new_id() for position in new]


def _likenesses(rule: Any, position: int) -> dict[str, Hashable]:
    text = msgspec.json.encode(rule)
    return {
        "untouched": (position, text),
        "identical": text,
        "name": rule.name,
        "position": position,
    }


def apply_pipeline(data: Any) -> tuple[Pipeline, bool]:
    """Update the pipeline that the document names, or create it. Says whether it is new."""
    document = read_document(data)
    existing = Pipeline.objects.named(document.name)
    return save_pipeline(document, existing, note="imported"), existing is None


def pause_pipeline(pipeline: Pipeline) -> None:
    pipeline.paused_by = current_name()
    pipeline.save(update_fields=["paused_by"])
    audit("paused pipeline", pipeline)


def resume_pipeline(pipeline: Pipeline) -> None:
    if pipeline.broken:
        raise Conflict(f"The pipeline cannot resume yet. {pipeline.broken}", "paused")
    pipeline.paused_by = ""
    pipeline.save(update_fields=["paused_by"])
    audit("resumed pipeline", pipeline)


@transaction.atomic
def delete_pipeline(pipeline: Pipeline) -> None:
    """Its runs stay: each has its own snapshot."""
    cancel(pipeline.id)
    audit("deleted pipeline", pipeline)
    pipeline.delete()


def restore_revision(pipeline: Pipeline, revision: Revision) -> Pipeline:
    """Save its document again, as a new revision, with all the checks of any save."""
    note = f"restored revision {revision.number}"
    return save_pipeline(_as_of_today(revision), pipeline, note=note, if_unchanged=True)


def _as_of_today(revision: Revision) -> Document:
    """Rules follow lookups and columns that were renamed, and former members get no mail."""
    document = revision.document
    lookups = Lookup.objects.present().in_bulk(filter(None, revision.lookup_ids))
    rules = [
        _following(rule, lookups[id], revision)
        if isinstance(rule, LookupRule) and id in lookups
        else rule
        for rule, id in zip(document.rules, revision.lookup_ids, strict=True)
    ]
    members = set(Member.objects.values_list("user__email", flat=True))
    return replace(document, rules=rules, notify=[e for e in document.notify if e in members])


def _following(rule: LookupRule, lookup: Lookup, revision: Revision) -> LookupRule:
    now = {id: name for name, id in lookup.current.column_ids.items()}
    # Revisions that an upgrade made are older than any rename, when a column's name was its id.
    then = revision.column_ids.get(lookup.id) or {id: id for id in now}
    renames = {name: now[id] for name, id in then.items() if now.get(id, name) != name}
    if renames and rule.version is None:
        rule = rule.with_columns_renamed(renames)
    return replace(rule, lookup=lookup.name)
