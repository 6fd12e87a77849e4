"""Several files as one input: uploads that belong together, a bucket's folder, or a delivery."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from functools import lru_cache, partial

from django.db import transaction
from django.utils import timezone

from lookupsite.engine.formats.file_sets import check_part_count, files_in_folder, files_of_delivery
from lookupsite.engine.formats.manifests import Manifest, is_manifest_name, read_manifest
from lookupsite.errors import Refusal
from lookupsite.files.buckets import BucketObject, bucket_file, list_objects
from lookupsite.files.fetches import file_at
from lookupsite.files.models import ListedFile, StoredFile
from lookupsite.files.secret_headers import Headers
from lookupsite.files.store import clean_name
from lookupsite.files.web_exports import fetch_parts, path_of

MOST_LISTED = 200_000  # objects in a folder, earlier deliveries included
# Parts that are newer than their manifest are the start of the next delivery. If no manifest
# follows in this time, they were only copied in that order.
MANIFEST_WAIT = timedelta(hours=1)


@transaction.atomic
def file_set(files: Sequence[StoredFile], paths: Mapping[str, str] | None = None) -> StoredFile:
    """Uploads as one input, in that order. `paths` says by id where any lay in its folder."""
    if len(files) == 1:
        return files[0]
    check_part_count(len(files))
    if any(not file.key for file in files):
        raise Refusal("Only uploaded files can be joined. Run the others by themselves.")
    if len({file.id for file in files}) < len(files):
        raise Refusal("An upload is given twice, so its rows would count double. Take one out.")
    listing = [
        ListedFile(_clean_path((paths or {}).get(file.id) or file.name), file.size, file.key)
        for file in files
    ]
    shared = os.path.commonprefix([each.path for each in listing])  # noqa: RUF071
    title = shared.partition("/")[0] if "/" in shared else shared.rstrip("0123456789-_. ")
    count = f"{len(files):,} files"
    whole = _stored(f"{title} ({count})" if len(title) > 2 else count, listing)
    whole.members.set(files)
    return whole


def files_at(address: str, headers: Headers | None = None) -> StoredFile:
    """What the address stands for now: an object, a folder's tables, or a manifest's parts."""
    if headers or not address.startswith("s3://"):
        return _downloaded(address, headers or {})
    if address.endswith("/"):
        objects = objects_in(address)
        times = {path: found.modified.timestamp() for path, found in objects.items()}
        paths = files_in_folder(address, times, lambda path: manifest_of(objects[path]))
        return _bucket_set(address[:-1], address, map(objects.__getitem__, paths))
    file = bucket_file(address)
    if manifest := is_manifest_name(address) and _read(address, file.size, file.etag):
        objects = objects_in(manifest.data_folder)
        parts = [objects[path] for path in files_of_delivery(manifest, objects)[1:]]
        return delivery_set(manifest, file, parts)
    return file


def _downloaded(url: str, headers: Headers) -> StoredFile:
    """A copy of the URL's content, and if that is a manifest, of its parts too."""
    try:
        file = file_at(url, headers)
    except Refusal as refusal:
        if url.partition("?")[0].endswith("/") and refusal.code in ("not_fetched", "unreadable"):
            fix = "A folder cannot be listed over HTTP. Give the URL of a file or a manifest."
            raise Refusal(f"{refusal.message} {fix}", refusal.code) from None
        raise
    return with_listed_parts(file, url, headers)


def with_listed_parts(file: StoredFile, url: str, headers: Headers) -> StoredFile:
    """A file that was downloaded from `url`. If it is a manifest, with the parts that it lists."""
    manifest = read_manifest(path_of(url, file.name), file.size, partial(_content, file))
    if manifest is None:
        return file
    files = {manifest.path: file} | fetch_parts(manifest, url, headers)
    listing = [ListedFile(path, each.size, each.key) for path, each in files.items()]
    with transaction.atomic():
        whole = _stored(_title(manifest), listing)
        whole.members.set(files.values())
    return whole


def _title(manifest: Manifest) -> str:
    return " ".join(manifest.period.split("/")[3:][-2:]) or manifest.path


def delivery_set(
    manifest: Manifest, itself: BucketObject | StoredFile, parts: Iterable[BucketObject]
) -> StoredFile:
    return _bucket_set(_title(manifest), manifest.path, [itself, *parts])


def awaits_manifest(
    manifest: Manifest, itself: BucketObject, parts: Iterable[BucketObject]
) -> bool:
    """Whether the next delivery has begun to overwrite these parts."""
    newest = max((part.modified for part in parts), default=itself.modified)
    return manifest.overwrites and itself.modified < newest > timezone.now() - MANIFEST_WAIT


def is_half_delivered(file: StoredFile) -> bool:
    """Whether a set in a bucket has parts that await their manifest."""
    paths = {ListedFile(*each).path for each in file.listing}
    for path in filter(is_manifest_name, paths):
        for itself in (each for each in list_objects(path) if each.address == path):
            if manifest := manifest_of(itself):
                parts = (p for p in list_objects(manifest.data_folder) if p.address in paths)
                if awaits_manifest(manifest, itself, parts):
                    return True
    return False


def objects_in(folder: str) -> dict[str, BucketObject]:
    objects = {}
    for found in list_objects(folder):
        objects[found.address] = found
        if len(objects) > MOST_LISTED:
            problem = f"{folder} holds more than the limit of {MOST_LISTED:,} objects."
            raise Refusal(f"{problem} Choose a folder within it.", "limit")
    return objects


def manifest_of(found: BucketObject) -> Manifest | None:
    """`found` must come from the tenant's own listing, since what was read is remembered."""
    return _read(found.address, found.size, found.etag)


@lru_cache(maxsize=4096)  # a watch meets every manifest at every check
def _read(address: str, size: int, etag: str) -> Manifest | None:
    file = StoredFile(address=address, size=size, etag=etag)
    return read_manifest(address, size, partial(_content, file))


def _content(file: StoredFile) -> bytes:
    with file.source().open() as opened:
        return opened.read()


def _bucket_set(
    name: str, address: str, objects: Iterable[BucketObject | StoredFile]
) -> StoredFile:
    listing = [ListedFile(each.address, each.size, etag=each.etag) for each in objects]
    return _stored(name, listing, address)


def _stored(name: str, listing: Sequence[ListedFile], address: str = "") -> StoredFile:
    size = sum(each.size for each in listing)
    return StoredFile.objects.create(
        name=clean_name(name), size=size, address=address, listing=listing
    )


def _clean_path(path: str) -> str:
    return "/".join(map(clean_name, path[-1000:].strip("/").split("/")))
