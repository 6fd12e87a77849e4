"""The one way in which a pipeline's document changes."""

from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone
from msgspec.structs import replace

from enrichment.models import Lookup, fold
from enrichment.tags import tags_named
from lookupsite.errors import Conflict, Refusal
from lookupsite.jobs.queue import enqueue
from lookupsite.tabular.names import quoted
from lookupsite.tenants.audit import audit
from rules.checking import Checked, check, read_document
from rules.engine.document import LookupRule, to_data
from rules.models import Pipeline, Rule
from rules.preparing import waiting_rules

_TRIES = 5


class _LookupChanged(Exception):
    pass


def save_pipeline(
    data: Any, pipeline: Pipeline | None = None, *, change: str = "", if_unchanged: bool = False
) -> Pipeline:
    """Create a pipeline from a document, or replace that of `pipeline`.

    Call it outside a transaction: it builds indexes. `change` is a note for the audit log.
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
                _store(saved, checked, waiting)
                audit("changed pipeline" if pipeline else "created pipeline", saved, change)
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


def _hold(pipeline: Pipeline, if_unchanged: bool) -> Pipeline:
    held = Pipeline.objects.filter(id=pipeline.id).select_for_update(no_key=True).first()
    if held is None or (if_unchanged and held.revision != pipeline.revision):
        message = "Someone else changed this pipeline a moment ago. Look at it, and try again."
        raise Conflict(message, "changed")
    return held


def _store(pipeline: Pipeline, checked: Checked, waiting: set[int]) -> None:
    tags = tags_named(checked.snapshot.document.tags)
    document = replace(checked.snapshot.document, tags=[tag.name for tag in tags])
    pipeline.name, pipeline.folded_name = document.name, fold(document.name)
    pipeline.description, pipeline.updated_at = document.description, timezone.now()
    pipeline.preparing, pipeline.preparing_error = bool(waiting), ""
    pipeline.revision += 1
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
            pipeline=pipeline,
            position=position,
            name=rule.name,
            type=to_data(rule)["type"],
            enabled=rule.enabled,
            lookup=checked.lookups[position],
            pinned_version=rule.version if isinstance(rule, LookupRule) else None,
            preparing=position in waiting,
        )
        for position, rule in enumerate(document.rules)
    )
    if waiting:
        enqueue("rules.prepare", pipeline.id, {"revision": pipeline.revision}, serial=pipeline.id)
