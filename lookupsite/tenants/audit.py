"""The record of who changed what."""

from collections.abc import Sequence

from django.apps import apps
from django.db.models import Model, Q, QuerySet

from lookupsite.tenants.models import AuditEntry
from lookupsite.tenants.scope import current_name, current_scope

SEARCHED = ("actor", "token", "action", "subject", "detail", "object_id")


def audit(action: str, subject: Model, detail: str = "") -> None:
    """The words read as a sentence after the actor's name: "removed lookup", "Regions"."""
    scope = current_scope()
    AuditEntry.objects.create(
        actor=current_name(),
        token=scope.name if scope.user else "",
        action=action,
        subject=str(subject),
        detail=detail,
        object_type=subject._meta.label_lower,
        object_id=subject.pk,
    )


def search_entries(entries: QuerySet[AuditEntry], search: str) -> QuerySet[AuditEntry]:
    """Those that hold every word."""
    for word in search[:200].split():
        anywhere = Q(*((f"{name}__icontains", word) for name in SEARCHED), _connector=Q.OR)
        entries = entries.filter(anywhere)
    return entries


def links_of(entries: Sequence[AuditEntry]) -> dict[str, str]:
    """By object id, the pages of the entries' objects that are still there."""
    links: dict[str, str] = {}
    for label in {entry.object_type for entry in entries} - {""}:
        model = apps.get_model(label)
        if hasattr(model, "get_absolute_url"):
            found = model._default_manager.filter(pk__in=[entry.object_id for entry in entries])
            links |= {row.pk: row.get_absolute_url() for row in found}
    return links
