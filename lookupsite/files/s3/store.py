"""The shared store: a bucket, with a local cache for the files that are mapped into memory."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from django.conf import settings

from lookupsite.files import cache as local_cache
from lookupsite.files.s3.client import MissingObject, S3Location, client, reaching
from lookupsite.files.s3.objects import ObjectReader, download, listing, upload

if TYPE_CHECKING:
    from mypy_boto3_s3.type_defs import PartTypeDef

    from lookupsite.files.models import StoredFile

_PART_LINK_SECONDS = 24 * 3600


def locate(key: str) -> S3Location:
    return S3Location.at(f"{settings.FILES_URL.rstrip('/')}/{key}")


class S3Store:
    def put(self, key: str, path: Path, durable: bool, cache: bool = False) -> None:
        with path.open("rb") as file:
            upload(file, path.stat().st_size, locate(key))
        if cache:
            local_cache.keep(key, path)
        else:
            path.unlink()

    def local_path(self, key: str) -> Path:
        return local_cache.path_of(key, lambda file: download(locate(key), file))

    def open(self, key: str, size: int) -> BinaryIO:
        return ObjectReader(locate(key), size).buffered()

    def read(self, key: str) -> bytes:
        with reaching(place := locate(key)) as s3:
            return s3.get_object(Bucket=place.bucket, Key=place.key)["Body"].read()

    def size(self, key: str) -> int:
        with reaching(place := locate(key)) as s3:
            return s3.head_object(Bucket=place.bucket, Key=place.key)["ContentLength"]

    def keys(self, folder: str) -> Iterator[str]:
        root = locate("").key
        return (found["Key"].removeprefix(root) for found in listing(locate(f"{folder}/")))

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with reaching(place := locate(key)) as s3:
                s3.delete_object(Bucket=place.bucket, Key=place.key)
            local_cache.forget(key)

    def begin_upload(self, key: str) -> str:
        with reaching(place := locate(key)) as s3:
            return s3.create_multipart_upload(Bucket=place.bucket, Key=place.key)["UploadId"]

    def part_url(self, upload: "StoredFile", number: int, size: int) -> str:
        part = _transfer(upload) | {"PartNumber": number}
        signer = client(for_browsers=True)
        return signer.generate_presigned_url("upload_part", part, _PART_LINK_SECONDS)

    def parts(self, upload: "StoredFile") -> dict[int, int]:
        return {part["PartNumber"]: part["Size"] for part in _parts(upload)}

    def finish_upload(self, upload: "StoredFile") -> None:
        parts: Any = [{"PartNumber": p["PartNumber"], "ETag": p["ETag"]} for p in _parts(upload)]
        with (
            suppress(MissingObject),
            reaching(locate(upload.key)) as s3,
        ):  # another call has finished it
            s3.complete_multipart_upload(**_transfer(upload), MultipartUpload={"Parts": parts})

    def abort_upload(self, upload: "StoredFile") -> None:
        with suppress(MissingObject), reaching(locate(upload.key)) as s3:
            s3.abort_multipart_upload(**_transfer(upload))


def _transfer(upload: "StoredFile") -> dict[str, Any]:
    place = locate(upload.key)
    return {"Bucket": place.bucket, "Key": place.key, "UploadId": upload.transfer}


def _parts(upload: "StoredFile") -> list["PartTypeDef"]:
    with suppress(MissingObject), reaching(locate(upload.key)) as s3:
        pages = s3.get_paginator("list_parts").paginate(**_transfer(upload))
        return [part for page in pages for part in page.get("Parts", [])]
    return []
