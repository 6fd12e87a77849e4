"""Refreshing a lookup from a bucket or a URL, whenever the content there changes."""

import hashlib
from io import BufferedReader
from typing import cast

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from enrichment.models import Lookup, Refresh, VersionStatus
from enrichment.services.builds import own_copy
from enrichment.services.versions import add_version
from lookupsite.common.limits import lookup_limits
from lookupsite.engine.formats.manifests import read_manifest
from lookupsite.engine.formats.source import Source
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.fetches import Fetched, fetch
from lookupsite.files.grants import check_url
from lookupsite.files.models import StoredFile, check_address
from lookupsite.files.quotas import check_storage
from lookupsite.files.secret_headers import Headers, decrypt, headers_to_store
from lookupsite.files.sets import files_at, is_half_delivered, with_listed_parts
from lookupsite.files.web_addresses import WebAddress, is_url
from lookupsite.jobs.attempts import Attempt
from lookupsite.jobs.queue import enqueue_next, has_job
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
    enqueue_next("lookups.refresh", refresh.id, serial=f"feeds:{refresh.tenant_id}")


def is_checking(refresh: Refresh) -> bool:
    return has_job(refresh.id)


def check_refresh(refresh: Refresh, attempt: Attempt) -> None:
    fetched = _fetch_if_changed(refresh)
    digest = _digest_of(fetched.file) if fetched else refresh.digest
    is_new = fetched is not None and digest != _known_digest(refresh, fetched.file)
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
                _delete_copy(fetched.file)
        if is_wanted:
            Refresh.objects.filter(id=refresh.id).update(**found)


def _fetch_if_changed(refresh: Refresh) -> Fetched | None:
    if is_url(refresh.address):
        secrets, most = decrypt(refresh.headers), settings.MAX_LOOKUP_BYTES
        got = fetch(refresh.address, secrets, most, refresh.etag, refresh.modified)
        return got and got._replace(file=with_listed_parts(got.file, refresh.address, secrets))
    file = files_at(refresh.address)
    try:
        etag = _sha256(msgspec.json.encode(file.listing)) if file.listing else file.etag
        if etag == refresh.etag or (refresh.etag and is_half_delivered(file)):
            return None
        lookup_limits().check_file(file.size)
        check_storage(file.size)
        return Fetched(own_copy(file), etag, "")
    finally:
        file.delete()  # it only points into the bucket


def _delete_copy(file: StoredFile) -> None:
    copies = [file, *file.members.all()]
    store.delete_keys_later([each.key for each in copies if each.key])
    StoredFile.objects.filter(id__in=[each.id for each in copies]).delete()


def _digest_of(file: StoredFile) -> str:
    """Of the parts' bytes, in order. A new delivery changes their names and its manifest anyway."""
    sources = file.sources()
    digests = [
        _part_digest(each) for each in sources if len(sources) == 1 or not _is_manifest(each)
    ]
    return digests[0] if len(digests) == 1 else _sha256("".join(digests).encode())


def _is_manifest(source: Source) -> bool:
    def content() -> bytes:
        with source.open() as opened:
            return opened.read()

    return read_manifest(source.name, source.size, content) is not None


def _manifest_digests(file: StoredFile | None) -> list[str]:
    sources = file.sources() if file and file.listing else []
    return [_part_digest(each) for each in sources if _is_manifest(each)]


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _known_digest(refresh: Refresh, fetched: StoredFile) -> str:
    """Of the content that is not worth a version, since it has had one."""
    last = refresh.version
    has_failed = last and last.status == VersionStatus.FAILED
    if last and has_failed and _manifest_digests(last.file) != _manifest_digests(fetched):
        return ""  # the fault may have been in a manifest, which digests leave out
    return refresh.digest or _active_digest(refresh, fetched)


def _active_digest(refresh: Refresh, fetched: StoredFile) -> str:
    """Of the active version's file, unless the refresh would read that in another way."""
    active, asked = refresh.lookup.active, msgspec.to_builtins(refresh.spec)
    file: StoredFile | None = active.file if active else None
    if not (active and file and (file.size == fetched.size or file.listing or fetched.listing)):
        return ""
    had = msgspec.to_builtins(replace(active.spec, scheduled=True))
    is_alike = asked.items() <= had.items() and active.spec.mode == refresh.spec.mode
    return _digest_of(file) if is_alike else ""


def _part_digest(source: Source) -> str:
    with source.open() as content:
        return hashlib.file_digest(cast(BufferedReader, content), "sha256").hexdigest()
