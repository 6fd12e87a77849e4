"""Objects in the buckets that a tenant has been granted, addressed as s3://bucket/key."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.backends.base import BeforeShowing, S3Location
from lookupsite.files.models import StoredFile
from lookupsite.files.models import check_address as check_address
from lookupsite.files.pieces import Piece, pieces_source
from lookupsite.files.store import clean_name

_CHECKSUM = re.compile(r"Checksum(CRC|SHA)\w+")

# boto3 is imported by the functions that need it, since most sites grant no bucket.


class BucketObject(NamedTuple):
    address: str
    size: int
    etag: str
    modified: datetime


def list_objects(prefix: str) -> Iterator[BucketObject]:
    from lookupsite.files.backends.s3_objects import listing

    place = check_address(prefix)
    for found in listing(place):
        if not found["Key"].endswith("/"):
            address = str(place._replace(key=found["Key"]))
            yield BucketObject(address, found["Size"], found["ETag"], found["LastModified"])


def bucket_file(address: str) -> StoredFile:
    """The object as it is now. Reading it after it has changed is refused."""
    from lookupsite.files.backends.s3_objects import head

    place = _object_at(address)
    found = head(place)
    return StoredFile.objects.create(
        name=clean_name(place.key), size=found["ContentLength"], address=address, etag=found["ETag"]
    )


def checksum_of(found: BucketObject) -> str:
    """Empty if the bucket gives none. Unlike an ETag, it depends on no key or time of upload."""
    from lookupsite.files.backends.s3_objects import client_for

    place = _object_at(found.address)
    with suppress(Refusal), client_for(place) as s3:  # with KMS, it takes a further permission
        head = s3.head_object(
            Bucket=place.bucket, Key=place.key, IfMatch=found.etag, ChecksumMode="ENABLED"
        )
        sums = [f"{name}={value}" for name, value in head.items() if _CHECKSUM.fullmatch(name)]
        return f"{found.size} {min(sums)}" if sums else ""
    return ""


def write_object(address: str, pieces: Sequence[Piece], before: BeforeShowing = None) -> None:
    place, pieces = _object_at(address, write=True), [Piece(*piece) for piece in pieces]
    store.backend().copy_to_bucket(pieces, pieces_source(pieces, place.key), place, before)


def delete_object(address: str) -> None:
    from lookupsite.files.backends.s3_objects import client_for

    place = _object_at(address, write=True)
    with client_for(place) as s3:
        s3.delete_object(Bucket=place.bucket, Key=place.key)


def _object_at(address: str, write: bool = False) -> S3Location:
    place = check_address(address, write)
    if address.endswith("/"):
        raise Refusal("That address is a folder. Add the name of an object in it.")
    return place
