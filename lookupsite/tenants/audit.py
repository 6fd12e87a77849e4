"""The record of who changed what."""

from django.db.models import Q, QuerySet

from lookupsite.tenants.models import AuditEntry
from lookupsite.tenants.scope import current_name


def audit(action: str, subject: object, detail: str = "") -> None:
    """The words read as a sentence after the actor's name: "removed lookup", "Regions"."""
    AuditEntry.objects.create(
        actor=current_name(), action=action, subject=str(subject), detail=detail
    )


def search_entries(entries: QuerySet[AuditEntry], search: str) -> QuerySet[AuditEntry]:
    """Those that hold every word."""
    for word in search[:200].split():
        entries = entries.filter(
            Q(actor__icontains=word) | Q(action__icontains=word) | Q(subject__icontains=word)
        )
    return entries
