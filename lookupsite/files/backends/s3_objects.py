"""Reading, writing, listing and joining S3 objects, in the site's bucket or a granted one.

These use boto3 because django-storages' file objects fetch a whole object before any is read.
"""

import base64
import hashlib
import io
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, cast

import urllib3
from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from django.conf import settings
from django.core.files.storage import storages
from s3transfer.exceptions import RetriesExceededError

from lookupsite.engine.formats.source import SeekableReader, Source
from lookupsite.errors import Outage, Refusal
from lookupsite.files.backends.base import BeforeShowing, Pieces, S3Location

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import HeadObjectOutputTypeDef, ObjectTypeDef

SMALLEST_PART = 5 << 20  # S3's rule, for all parts but the last
LARGEST_PART = 1 << 30
MOST_PARTS = 9000  # S3 takes 10,000
FETCHED_AT_ONCE = 8
CONNECTIONS = 64
_TRANSFER = TransferConfig(
    multipart_threshold=128 << 20, multipart_chunksize=16 << 20, max_concurrency=4
)
_DOWNLOAD = TransferConfig(max_concurrency=16, io_chunksize=1 << 20, max_io_queue=32)
_UNREACHABLE = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    urllib3.exceptions.HTTPError,
    RetriesExceededError,
)


class MissingObject(Refusal, FileNotFoundError):
    pass


def client() -> "S3Client":
    return cast("S3Client", cast(Any, storages["s3"]).connection.meta.client)


@contextmanager
def client_for(place: S3Location) -> Iterator["S3Client"]:
    """Turns a passing fault into an Outage, and any other into a Refusal."""
    try:
        yield client()
    except _UNREACHABLE as error:
        raise Outage("The file store is not answering.") from error
    except exceptions.CredentialRetrievalError as error:
        raise Outage("The site could not renew its keys for S3.") from error
    except exceptions.NoCredentialsError as error:
        if settings.FILES_URL:  # such a site has had keys, so its role will answer again
            raise Outage("The site found no keys for S3.") from error
        raise Refusal("The site has no keys for S3. Tell its operator.", "denied") from error
    except exceptions.ClientError as error:
        raise _meaning(error, place) from error


def missing(place: S3Location) -> MissingObject:
    return MissingObject(f"There is nothing at {place}. Check the address.", "missing")


def _archived(place: S3Location) -> Refusal:
    return Refusal(f"{place} is archived, so it cannot be read. Restore it in S3.", "archived")


def _meaning(error: exceptions.ClientError, place: S3Location) -> Exception:
    status = error.response["ResponseMetadata"].get("HTTPStatusCode", 500)
    code = error.response.get("Error", {}).get("Code", "")
    is_passing = code in ("RequestTimeout", "InternalError", "SlowDown")
    if is_passing or status == 429 or (status >= 500 and status != 501):
        return Outage("The file store is not answering.")
    if status == 404:
        return missing(place)
    if code == "InvalidObjectState":
        return _archived(place)
    if status in (412, 416):
        return Refusal(f"{place} changed after it was chosen. Choose it again.", "changed")
    return Refusal(f"S3 refused access to {place} ({code}). Tell the site's operator.", "denied")


def region_of(bucket: str) -> str:
    """S3 names a bucket's region even when it refuses the request. Other servers may name none."""
    with client_for(S3Location(bucket, "")) as s3:
        try:
            answer = s3.head_bucket(Bucket=bucket)["ResponseMetadata"]
        except exceptions.ClientError as error:
            answer = cast(Any, error.response["ResponseMetadata"])
            if answer["HTTPStatusCode"] not in (301, 400, 403):
                raise
        return answer["HTTPHeaders"].get("x-amz-bucket-region") or s3.meta.region_name


def head(place: S3Location) -> "HeadObjectOutputTypeDef":
    """Refuses an object that is archived, which a listing does not always show."""
    with client_for(place) as s3:
        found = s3.head_object(Bucket=place.bucket, Key=place.key)
    in_archive = found.get("StorageClass") in ("GLACIER", "DEEP_ARCHIVE")
    is_restored = 'ongoing-request="false"' in found.get("Restore", "")
    if (in_archive and not is_restored) or found.get("ArchiveStatus"):
        raise _archived(place)
    return found


def add_checksum(params: dict[str, Any], **_: Any) -> None:
    """A bucket with Object Lock takes nothing without one. The site's own bucket has no lock."""
    if params["Bucket"] == S3Location.at(settings.FILES_URL).bucket:
        return
    body = params["Body"]
    file = io.BytesIO(body) if isinstance(body, bytes) else body
    start, digest = file.tell(), hashlib.md5(usedforsecurity=False)
    while block := file.read(8 << 20):
        digest.update(block)
    file.seek(start)
    params["ContentMD5"] = base64.b64encode(digest.digest()).decode()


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
    with client_for(place) as s3:
        wanted = f"bytes={start}-{start + size - 1}"
        answer = s3.get_object(Bucket=place.bucket, Key=place.key, Range=wanted, **condition)
        data = answer["Body"].read()
    if len(data) != size:
        raise Outage("The file store sent less than was asked for.")
    return data


def upload(file: BinaryIO, size: int, place: S3Location) -> None:
    with client_for(place) as s3:
        if size < _TRANSFER.multipart_threshold:
            s3.put_object(Bucket=place.bucket, Key=place.key, Body=file, ContentLength=size)
        else:
            s3.upload_fileobj(file, place.bucket, place.key, Config=_TRANSFER)


def download(place: S3Location, file: BinaryIO) -> None:
    """Over many connections, since a request may be waiting for it."""
    with client_for(place) as s3:
        s3.download_fileobj(place.bucket, place.key, file, Config=_DOWNLOAD)


def listing(prefix: S3Location) -> Iterator["ObjectTypeDef"]:
    with client_for(prefix) as s3:
        pages = s3.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=prefix.bucket, Prefix=prefix.key):
            yield from page.get("Contents", [])


class Span(NamedTuple):
    key: str
    start: int
    size: int


def plan_parts(pieces: Pieces) -> Iterator[list[Span]]:
    floor = max(SMALLEST_PART, sum(size for _, size in pieces) // MOST_PARTS + 1)
    part: list[Span] = []
    for key, size in pieces:
        start = 0
        while start < size:
            gathered = sum(span.size for span in part)
            take = min(size - start, floor - gathered if part else max(LARGEST_PART, floor))
            part.append(Span(key, start, take))
            start += take
            if gathered + take >= floor:
                yield part
                part = []
    if part:
        yield part


def join_objects(pieces: Pieces, target: S3Location, before: BeforeShowing = None) -> None:
    """Large pieces are copied within S3, and never fetched. Each key is a whole s3:// address."""
    if before or sum(size for _, size in pieces) > SMALLEST_PART:
        parts = list(plan_parts(pieces)) or [[]]
        _in_parts(target, lambda where: _send_all(where, parts), before)
        return
    with client_for(target) as s3:
        body = b"".join(map(_fetch, plan_parts(pieces)))
        s3.put_object(Bucket=target.bucket, Key=target.key, Body=body)


def upload_source(source: Source, target: S3Location, before: BeforeShowing = None) -> None:
    if before is None:
        with source.open() as file:
            upload(file, source.size, target)
        return
    size = max(_TRANSFER.multipart_chunksize, source.size // MOST_PARTS + 1)

    def send(where: dict[str, Any], start: int) -> Any:
        with source.open() as file:
            file.seek(start)
            number, body = start // size + 1, file.read(size)
        etag = client().upload_part(**where, PartNumber=number, Body=body)["ETag"]
        return {"PartNumber": number, "ETag": etag}

    def send_all(where: dict[str, Any]) -> list[Any]:
        with ThreadPoolExecutor(_TRANSFER.max_request_concurrency) as pool:
            return list(pool.map(partial(send, where), range(0, source.size or 1, size)))

    _in_parts(target, send_all, before)


def _in_parts(
    target: S3Location, send: Callable[[dict[str, Any]], list[Any]], before: BeforeShowing
) -> None:
    """A multipart upload, which shows only with its last request."""
    where: dict[str, Any] = {"Bucket": target.bucket, "Key": target.key}
    with client_for(target) as s3:
        where["UploadId"] = s3.create_multipart_upload(**where)["UploadId"]
        try:
            parts = send(where)
            if before:
                before()
            s3.complete_multipart_upload(**where, MultipartUpload={"Parts": parts})
        except BaseException:
            with suppress(Exception):  # the first fault is the one to report
                s3.abort_multipart_upload(**where)
            raise


def _send_all(where: dict[str, Any], parts: list[list[Span]]) -> list[Any]:
    """Copies cost this machine nothing, so many go at once. Fetched parts take its memory."""
    room = threading.Semaphore(FETCHED_AT_ONCE)
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return list(pool.map(lambda each: _send(where, room, *each), enumerate(parts, 1)))


def _send(where: dict[str, Any], room: threading.Semaphore, number: int, part: list[Span]) -> Any:
    if len(part) != 1 or part[0].size <= SMALLEST_PART:
        with room:
            etag = client().upload_part(**where, PartNumber=number, Body=_fetch(part))["ETag"]
    else:
        key, start, size = part[0]
        place = S3Location.at(key)
        etag = client().upload_part_copy(
            **where,
            PartNumber=number,
            CopySource={"Bucket": place.bucket, "Key": place.key},
            CopySourceRange=f"bytes={start}-{start + size - 1}",
        )["CopyPartResult"]["ETag"]
    return {"PartNumber": number, "ETag": etag}


def _fetch(part: list[Span]) -> bytes:
    return b"".join(read_range(S3Location.at(key), start, size) for key, start, size in part)
