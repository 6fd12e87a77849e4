"""Objects in the buckets that a tenant has been granted, addressed as s3://bucket/key."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from django.conf import settings

from lookupsite.engine.formats.source import Source
from lookupsite.errors import Refusal
from lookupsite.files.models import BucketGrant, StoredFile
from lookupsite.files.names import clean_name
from lookupsite.files.pieces import Piece, pieces_source

if TYPE_CHECKING:
    from lookupsite.files.s3.client import S3Location

# boto3 is imported by the functions that need it, since most sites grant no bucket.


class BucketObject(NamedTuple):
    address: str
    size: int
    etag: str
    modified: datetime


def check_address(address: str, write: bool = False) -> "S3Location":
    """Refuse an address outside the tenant's grants."""
    grants = [grant.address for grant in BucketGrant.objects.all() if grant.can_write or not write]
    verb = "write to" if write else "read"
    if not grants:
        message = f"This tenant has no bucket that it may {verb}. Ask the site's operator for one."
        raise Refusal(message, "not_granted")
    # Some S3 servers resolve `..`, which would lead out of the granted folder.
    climbs = ".." in address.replace("\\", "/").split("/")
    if climbs or not address.isprintable() or not address.startswith(tuple(grants)):
        message = f"This tenant may not {verb} that address. Use one under {' or '.join(grants)}"
        raise Refusal(message, "not_granted")
    from lookupsite.files.s3.client import S3Location

    return S3Location.at(address)


def list_objects(prefix: str) -> Iterator[BucketObject]:
    from lookupsite.files.s3.objects import listing

    place = check_address(prefix)
    for found in listing(place):
        if not found["Key"].endswith("/"):
            address = str(place._replace(key=found["Key"]))
            yield BucketObject(address, found["Size"], found["ETag"], found["LastModified"])


def bucket_file(address: str) -> StoredFile:
    """The object as it is now. Reading it after it has changed is refused."""
    from lookupsite.files.s3.client import reaching

    place = _object_at(address)
    with reaching(place) as s3:
        head = s3.head_object(Bucket=place.bucket, Key=place.key)
    return StoredFile.objects.create(
        name=clean_name(place.key), size=head["ContentLength"], address=address, etag=head["ETag"]
    )


def object_source(file: StoredFile) -> Source:
    from lookupsite.files.s3.objects import ObjectReader

    place = check_address(file.address)
    return Source(
        file.name, file.size, lambda: ObjectReader(place, file.size, file.etag).buffered()
    )


def write_object(address: str, pieces: Sequence[Piece]) -> None:
    from lookupsite.files.s3.joining import join_objects
    from lookupsite.files.s3.objects import upload

    place, pieces = _object_at(address, write=True), [Piece(*piece) for piece in pieces]
    if settings.FILES_URL:
        join_objects(pieces, place)
    else:
        source = pieces_source(pieces, place.key)
        with source.open() as file:
            upload(file, source.size, place)


def _object_at(address: str, write: bool = False) -> "S3Location":
    place = check_address(address, write)
    if address.endswith("/"):
        raise Refusal("That address is a folder. Add the name of an object in it.")
    return place
