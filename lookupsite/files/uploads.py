"""Resumable uploads. Parts go to signed addresses, on S3 without passing through the site."""

from typing import NamedTuple

from django.conf import settings

from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.incoming import new_file
from lookupsite.files.models import StoredFile

MOST_PARTS = 1000  # each has its address signed whenever the upload is described


class Part(NamedTuple):
    number: int
    size: int
    done: bool
    url: str


def begin_upload(name: str, size: int) -> StoredFile:
    upload = new_file(name, size)
    upload.finished = False
    upload.part_size = max(settings.UPLOAD_PART_BYTES, -(-size // MOST_PARTS))
    upload.transfer = store.backend().begin_upload(upload.key)
    upload.save()
    return upload


def parts_of(upload: StoredFile) -> list[Part]:
    if upload.finished:
        return []
    backend = store.backend()
    arrived = backend.parts(upload)
    return [
        Part(number, size, arrived.get(number) == size, backend.part_url(upload, number, size))
        for number, size in _part_sizes(upload).items()
    ]


def finish_upload(upload: StoredFile) -> None:
    """Harmless to repeat, since a client may not have heard the first answer."""
    if upload.finished:
        return
    backend = store.backend()
    arrived = backend.parts(upload)
    missing = [
        number for number, size in _part_sizes(upload).items() if arrived.get(number) != size
    ]
    if not missing:
        backend.finish_upload(upload)
    if not _is_whole(upload):
        numbers = ", ".join(map(str, missing[:10])) or "some"
        raise Refusal(f"These parts have not arrived whole: {numbers}. Send them.", "incomplete")
    upload.finished = True
    upload.save(update_fields=["finished"])


def _part_sizes(upload: StoredFile) -> dict[int, int]:
    starts = enumerate(range(0, max(upload.size, 1), upload.part_size), 1)
    return {number: min(upload.part_size, upload.size - start) for number, start in starts}


def _is_whole(upload: StoredFile) -> bool:
    try:
        return store.backend().size(upload.key) == upload.size
    except FileNotFoundError:
        return False
