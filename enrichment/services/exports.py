"""A version as a file: written by a worker and mailed, or streamed in any format."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

from django.db import transaction

from enrichment.models import Export, Lookup, LookupVersion
from enrichment.services.lookups import find_version
from enrichment.services.storage import table_of
from lookupsite.engine.downloads import table_file
from lookupsite.engine.formats.registry import RESULT_FORMATS
from lookupsite.engine.names import quoted
from lookupsite.engine.tables.table import Table
from lookupsite.engine.tables.transfer import table_stream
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


# By extension: the content type, and what writes a table, raw or not.
TABLE_FORMATS: dict[str, tuple[str, Callable[[Table, bool], Iterator[bytes]]]] = {
    name: (
        each.content_type + "; charset=utf-8" * each.is_text,
        partial(lambda name, table, raw: table_file(table, name, raw), name),
    )
    for name, each in RESULT_FORMATS.items()
} | {"arrow": ("application/vnd.apache.arrow.stream", lambda table, raw: table_stream(table))}


def table_pieces(version: LookupVersion, extension: str, raw: bool = False) -> Iterator[bytes]:
    """The first piece is made now, so that a refusal comes before any of the file has gone."""
    pieces = TABLE_FORMATS[extension][1](table_of(version), raw)
    return chain(list(islice(pieces, 1)), pieces)
