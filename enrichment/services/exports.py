"""Asking for a version as a CSV file."""

from collections.abc import Sequence

from django.db import transaction

from enrichment.models import Export, Lookup
from enrichment.services.lookups import find_version
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal
from lookupsite.files.quotas import check_storage
from lookupsite.jobs.queue import enqueue
from lookupsite.tenants.audit import audit
from lookupsite.tenants.models import Member
from lookupsite.tenants.scope import current_user


@transaction.atomic
def start_export(
    lookup: Lookup,
    number: int | None = None,
    raw: bool = False,
    notify: Sequence[str] | bool = True,
) -> Export:
    """The link is mailed to whoever asks, and to the members in `notify`. False mails nobody."""
    version = find_version(lookup, number, held=True)
    emails = [] if isinstance(notify, bool) else [email.lower() for email in notify]
    members = set(Member.objects.values_list("user__email", flat=True)) if emails else set()
    if strangers := [email for email in emails if email not in members]:
        raise Refusal(
            f"{quoted(strangers[0])} in notify is not a member of this tenant, and only members "
            "can open the link. Invite them first."
        )
    if notify is not False and (user := current_user()):
        emails.insert(0, user.email)
    check_storage()
    export = Export.objects.create(version=version, raw=raw, notify=list(dict.fromkeys(emails)))
    enqueue("lookups.export", export.id, size=version.size or 0)
    audit("exported", version)
    return export
