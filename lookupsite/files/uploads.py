"""Files that come in, at once or as resumable uploads. Each becomes a StoredFile."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile
from django.core.files.uploadhandler import TemporaryFileUploadHandler

from lookupsite.common.fallbacks import is_api
from lookupsite.engine.limits import Limits
from lookupsite.errors import Missing, Refusal
from lookupsite.files import store
from lookupsite.files.models import StoredFile
from lookupsite.files.quotas import check_storage
from lookupsite.files.store import clean_name


class ScratchUploadHandler(TemporaryFileUploadHandler):
    chunk_size = 1 << 20

    def handle_raw_input(self, *args: Any, **kwargs: Any) -> None:
        """Refuse by the request's length, less an allowance for its other fields."""
        environ, length = args[1:3]
        if is_api(environ["PATH_INFO"]):
            check_size(length - self.chunk_size)
        elif length > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            # A page's form is read before anybody is recognised, and must not fill the disk.
            raise RequestDataTooBig("A form is over the size limit.")

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        try:
            self.file.write(raw_data)
        except OSError:
            self.file.close()  # removes it, so that a full disk does not stay full
            raise


def largest_file() -> int:
    return int(max(settings.MAX_RUN_BYTES, settings.MAX_LOOKUP_BYTES))


def check_size(size: int) -> None:
    Limits(file_bytes=largest_file()).check_file(size)


def new_file(name: str, size: int) -> StoredFile:
    check_size(size)
    check_storage(size)
    file = StoredFile(name=clean_name(name), size=size)
    file.key = store.folder("uploads", file.id)
    return file


def receive(uploaded: "UploadedFile[Any]") -> StoredFile:
    if not isinstance(uploaded, TemporaryUploadedFile):
        return receive_bytes(uploaded.name or "", uploaded.read())
    file = new_file(uploaded.name or "", uploaded.size or 0)
    store.backend().put(file.key, Path(uploaded.temporary_file_path()))
    file.save()
    return file


def receive_bytes(name: str, data: bytes) -> StoredFile:
    file = new_file(name, len(data))
    with store.create(file.key) as stored:
        stored.write(data)
    file.save()
    return file


def copy_in(path: Path) -> StoredFile:
    with path.open("rb") as original:
        file = new_file(path.name, path.stat().st_size)
        with store.create(file.key) as stored:
            shutil.copyfileobj(original, stored, 8 << 20)
            file.size = stored.tell()  # a pipe's size is known only now
    file.save()
    return file


def finished_uploads(upload_ids: Sequence[str]) -> list[StoredFile]:
    files = StoredFile.objects.in_bulk([each for each in upload_ids if each.isalnum()])
    if not files.keys() >= set(upload_ids):
        raise Missing("That upload is unknown, or was cleared away. Upload the file again.")
    if not all(file.finished for file in files.values()):
        raise Refusal("That upload is not finished. Send its parts and finish it first.")
    return [files[each] for each in upload_ids]


def finished_upload(upload_id: str) -> StoredFile:
    return finished_uploads([upload_id])[0]


# Resumable uploads. Parts go to signed addresses, on S3 without passing through the site.


MOST_PARTS = 1000  # each has its address signed whenever the upload is described


class UploadPart(NamedTuple):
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


def parts_of(upload: StoredFile) -> list[UploadPart]:
    if upload.finished:
        return []
    backend = store.backend()
    arrived = backend.parts(upload)
    return [
        UploadPart(
            number, size, arrived.get(number) == size, backend.part_url(upload, number, size)
        )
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
