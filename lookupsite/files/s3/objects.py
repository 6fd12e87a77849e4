"""Reading, writing and listing single objects."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

from boto3.s3.transfer import TransferConfig
from django.utils.http import content_disposition_header

from lookupsite.errors import Outage
from lookupsite.files.s3.client import S3Location, client, reaching
from lookupsite.files.seekable import SeekableReader

if TYPE_CHECKING:
    from mypy_boto3_s3.type_defs import ObjectTypeDef

_TRANSFER = TransferConfig(
    multipart_threshold=128 << 20, multipart_chunksize=16 << 20, max_concurrency=4
)
_DOWNLOAD = TransferConfig(max_concurrency=16, io_chunksize=1 << 20, max_io_queue=32)
_LINK_SECONDS = 900


class ObjectReader(SeekableReader):
    """Fetches only the ranges that are read. With an `etag`, only from that state of the object."""

    def __init__(self, place: S3Location, size: int, etag: str = "") -> None:
        super().__init__(size)
        self.place = place
        self.condition: dict[str, Any] = {"IfMatch": etag} if etag else {}

    def fill(self, buffer: memoryview) -> int:
        data = read_range(self.place, self.position, len(buffer), **self.condition)
        buffer[:] = data
        return len(data)


def read_range(place: S3Location, start: int, size: int, **condition: Any) -> bytes:
    with reaching(place) as s3:
        wanted = f"bytes={start}-{start + size - 1}"
        answer = s3.get_object(Bucket=place.bucket, Key=place.key, Range=wanted, **condition)
        data = answer["Body"].read()
    if len(data) != size:
        raise Outage("The file store sent less than was asked for.")
    return data


def upload(file: BinaryIO, size: int, place: S3Location) -> None:
    with reaching(place) as s3:
        if size < _TRANSFER.multipart_threshold:
            s3.put_object(Bucket=place.bucket, Key=place.key, Body=file, ContentLength=size)
        else:
            s3.upload_fileobj(file, place.bucket, place.key, Config=_TRANSFER)


def download(place: S3Location, file: BinaryIO) -> None:
    """Over many connections, since a request may be waiting for it."""
    with reaching(place) as s3:
        s3.download_fileobj(place.bucket, place.key, file, Config=_DOWNLOAD)


def listing(prefix: S3Location) -> Iterator["ObjectTypeDef"]:
    with reaching(prefix) as s3:
        pages = s3.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=prefix.bucket, Prefix=prefix.key):
            yield from page.get("Contents", [])


def download_url(place: S3Location, name: str, content_type: str) -> str:
    request = {
        "Bucket": place.bucket,
        "Key": place.key,
        "ResponseContentDisposition": content_disposition_header(True, name),
        "ResponseContentType": content_type,
    }
    return client(for_browsers=True).generate_presigned_url("get_object", request, _LINK_SECONDS)
