"""Refreshing a lookup from a bucket object or a URL, whenever its content changes."""

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from enrichment.models import Lookup, Refresh
from enrichment.services.builds import own_copy
from enrichment.services.versions import add_version
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.buckets import bucket_file
from lookupsite.files.fetches import Fetched, digest_of, fetch
from lookupsite.files.grants import check_url
from lookupsite.files.models import StoredFile, check_address
from lookupsite.files.secret_headers import Headers, decrypt, headers_to_store
from lookupsite.files.web_addresses import WebAddress, is_url
from lookupsite.jobs.attempts import Attempt
from lookupsite.jobs.models import Job, JobStatus
from lookupsite.jobs.queue import enqueue, has_job
from lookupsite.tenants.audit import audit
from lookupsite.tenants.scope import current_user

LONGEST_MINUTES = 31 * 24 * 60


@transaction.atomic
def schedule_refresh(
    lookup: Lookup, address: str, minutes: int, spec: ImportSpec, headers: Headers | None = None
) -> Refresh:
    if not 1 <= minutes <= LONGEST_MINUTES:
        raise Refusal(f"minutes must be from 1 to {LONGEST_MINUTES:,}, which is 31 days.")
    if is_url(address):
        check_url(WebAddress.parse(address))
    else:
        check_address(address)
    refresh = Refresh.objects.filter(lookup=lookup.locked()).first() or Refresh(lookup=lookup)
    spec_data = msgspec.to_builtins(replace(spec, scheduled=True))
    if (refresh.address, refresh.spec_data) != (address, spec_data):
        refresh.etag = refresh.modified = refresh.digest = ""  # it is read again, the new way
    refresh.headers = headers_to_store(headers, address, refresh.headers, refresh.address)
    user = current_user()
    refresh.address, refresh.minutes, refresh.spec_data = address, minutes, spec_data
    refresh.owner, refresh.due_at, refresh.error = user.email if user else "", timezone.now(), ""
    refresh.save()
    audit("scheduled a refresh of", lookup, f"from {refresh}")
    return refresh


@transaction.atomic
def stop_refresh(lookup: Lookup) -> None:
    if Refresh.objects.filter(lookup=lookup).delete()[0]:
        audit("stopped refreshing", lookup)


@transaction.atomic
def queue_check(refresh: Refresh) -> None:
    """A tenant's checks go one at a time, so that its slow feeds hold one worker at most."""
    Refresh.objects.filter(id=refresh.id).update(due_at=refresh.next_check())
    if not Job.objects.filter(subject=refresh.id, status=JobStatus.QUEUED).exists():
        enqueue("lookups.refresh", refresh.id, serial=f"feeds:{refresh.tenant_id}")


def is_checking(refresh: Refresh) -> bool:
    return has_job(refresh.id)


def check_refresh(refresh: Refresh, attempt: Attempt) -> None:
    fetched = _fetch_if_changed(refresh)
    digest = digest_of(fetched.file) if fetched else refresh.digest
    is_new = fetched is not None and digest != (refresh.digest or _active_digest(refresh, fetched))
    with attempt.commit():
        lookup = refresh.lookup.locked()
        now = Refresh.objects.filter(id=refresh.id).first()
        is_wanted = now and (now.address, now.spec_data) == (refresh.address, refresh.spec_data)
        found = {"checked_at": timezone.now(), "error": "", "digest": digest}
        if fetched:
            found |= {"etag": fetched.etag, "modified": fetched.modified}
            if is_wanted and is_new:
                version = add_version(lookup, fetched.file, refresh.spec, f"Refresh from {refresh}")
                found |= {"version": version, "changed_at": version.created_at}
            else:
                store.delete_keys_later([fetched.file.key])
                fetched.file.delete()
        if is_wanted:
            Refresh.objects.filter(id=refresh.id).update(**found)


def _fetch_if_changed(refresh: Refresh) -> Fetched | None:
    if is_url(refresh.address):
        secrets, most = decrypt(refresh.headers), settings.MAX_LOOKUP_BYTES
        return fetch(refresh.address, secrets, most, refresh.etag, refresh.modified)
    file = bucket_file(refresh.address)
    return None if file.etag == refresh.etag else Fetched(own_copy(file), file.etag, "")


def _active_digest(refresh: Refresh, fetched: Fetched) -> str:
    """Of the active version's file, unless the refresh would read that in another way."""
    active, asked = refresh.lookup.active, msgspec.to_builtins(refresh.spec)
    file: StoredFile | None = active.file if active else None
    if not (active and file and not file.listing and file.size == fetched.file.size):
        return ""
    had = msgspec.to_builtins(replace(active.spec, scheduled=True))
    is_alike = asked.items() <= had.items() and active.spec.mode == refresh.spec.mode
    return digest_of(file) if is_alike else ""
