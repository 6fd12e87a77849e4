"""Refreshing a lookup from a bucket object whenever that changes."""

import msgspec
from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from enrichment.models import Lookup, Refresh
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.errors import Refusal
from lookupsite.files.models import check_address
from lookupsite.tenants.audit import audit
from lookupsite.tenants.scope import current_user

LONGEST_MINUTES = 31 * 24 * 60


@transaction.atomic
def schedule_refresh(lookup: Lookup, address: str, minutes: int, spec: ImportSpec) -> Refresh:
    if not 1 <= minutes <= LONGEST_MINUTES:
        raise Refusal(f"minutes must be from 1 to {LONGEST_MINUTES:,}, which is 31 days.")
    check_address(address)
    refresh = Refresh.objects.filter(lookup=lookup.locked()).first() or Refresh(lookup=lookup)
    spec_data = msgspec.to_builtins(replace(spec, scheduled=True))
    if (refresh.address, refresh.spec_data) != (address, spec_data):
        refresh.etag = ""  # so that the object is read again, the new way
    user = current_user()
    refresh.address, refresh.minutes, refresh.spec_data = address, minutes, spec_data
    refresh.owner, refresh.due_at, refresh.error = user.email if user else "", timezone.now(), ""
    refresh.save()
    audit("scheduled a refresh of", lookup, f"from {address}")
    return refresh


@transaction.atomic
def stop_refresh(lookup: Lookup) -> None:
    if Refresh.objects.filter(lookup=lookup).delete()[0]:
        audit("stopped refreshing", lookup)
