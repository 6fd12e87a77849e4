"""Removing a lookup, restoring it, and in the end purging its files."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from enrichment import hooks
from enrichment.actions.naming import save_named
from enrichment.models import Lookup
from enrichment.stored import lookup_folder
from lookupsite.errors import Conflict, Refusal
from lookupsite.files import store
from lookupsite.tabular.names import quoted
from lookupsite.tenants.audit import audit
from lookupsite.tenants.scope import acting


def uses_of(lookup: Lookup) -> list[hooks.Use]:
    return [use for uses in hooks.used_by(lookup) for use in uses]


@transaction.atomic
def remove_lookup(lookup: Lookup, confirmed: bool = False) -> None:
    lookup = lookup.locked()
    if (uses := uses_of(lookup)) and not confirmed:
        pipelines = ", ".join(quoted(name, 200) for name in dict.fromkeys(u.pipeline for u in uses))
        raise Conflict(
            f"The lookup {quoted(lookup.name, 200)} is used by {pipelines}. Removing it pauses "
            "whatever uses it. To go ahead, send confirm=true.",
            "in_use",
            used_by=[
                {"pipeline_id": use.pipeline_id, "pipeline": use.pipeline, "rule": use.rule}
                for use in uses
            ],
        )
    lookup.removed_at = lookup.removed_at or timezone.now()
    lookup.save()
    hooks.on_removed(lookup)
    audit("removed lookup", lookup)


@transaction.atomic
def restore_lookup(lookup: Lookup, name: str = "") -> Lookup:
    """`name` is for when another lookup has taken the old one."""
    lookup = lookup.locked()
    if lookup.removed_at is None:
        raise Refusal(f"The lookup {quoted(lookup.name)} has not been removed.")
    lookup.removed_at = None
    save_named(lookup, name or lookup.name)
    hooks.on_restored(lookup)
    audit("restored lookup", lookup)
    return lookup


def purge_expired() -> None:
    """Original files go afterwards, once nothing points at them."""
    cutoff = timezone.now() - timedelta(days=settings.REMOVED_LOOKUP_DAYS)
    for expired in Lookup.objects.filter(removed_at__lt=cutoff).select_related("tenant"):
        with acting(expired.tenant), transaction.atomic():
            lookup = expired.locked()
            if lookup.removed_at and not any(hooks.still_needed(lookup)):
                audit("purged lookup", lookup)
                store.delete_later(lookup_folder(lookup))
                lookup.delete()
