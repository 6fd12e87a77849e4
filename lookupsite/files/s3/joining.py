"""Joining stored pieces into one object. Large pieces are copied within S3, and never fetched."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from lookupsite.files.pieces import Piece
from lookupsite.files.s3.client import CONNECTIONS, S3Location, client, reaching
from lookupsite.files.s3.objects import read_range
from lookupsite.files.s3.store import locate

SMALLEST_PART = 5 << 20  # S3's rule, for all parts but the last
LARGEST_PART = 1 << 30
MOST_PARTS = 9000  # S3 takes 10,000
FETCHED_AT_ONCE = 8


class Span(NamedTuple):
    key: str
    start: int
    size: int


def plan_parts(pieces: Sequence[Piece]) -> Iterator[list[Span]]:
    floor = max(SMALLEST_PART, sum(piece.size for piece in pieces) // MOST_PARTS + 1)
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


def join_objects(pieces: Sequence[Piece], target: S3Location) -> None:
    where: dict[str, Any] = {"Bucket": target.bucket, "Key": target.key}
    with reaching(target) as s3:
        if sum(piece.size for piece in pieces) <= SMALLEST_PART:
            s3.put_object(**where, Body=b"".join(map(_fetch, plan_parts(pieces))))
            return
        where["UploadId"] = s3.create_multipart_upload(**where)["UploadId"]
        try:
            parts = _send_all(where, list(plan_parts(pieces)))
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
    if len(part) > 1 or part[0].size <= SMALLEST_PART:
        with room:
            etag = client().upload_part(**where, PartNumber=number, Body=_fetch(part))["ETag"]
    else:
        key, start, size = part[0]
        place = locate(key)
        etag = client().upload_part_copy(
            **where,
            PartNumber=number,
            CopySource={"Bucket": place.bucket, "Key": place.key},
            CopySourceRange=f"bytes={start}-{start + size - 1}",
        )["CopyPartResult"]["ETag"]
    return {"PartNumber": number, "ETag": etag}


def _fetch(part: list[Span]) -> bytes:
    return b"".join(read_range(locate(key), start, size) for key, start, size in part)
