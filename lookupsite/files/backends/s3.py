"""The shared storage: a bucket, with a local cache for the files that are mapped into memory."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from botocore.config import Config
from django.core.files.storage import storages
from django.utils.http import content_disposition_header
from storages.backends.s3 import S3Storage

from lookupsite.engine.formats.source import Source
from lookupsite.files.backends import cache as local_cache
from lookupsite.files.backends import s3_objects as objects
from lookupsite.files.backends.base import Backend, Pieces, S3Location, Upload
from lookupsite.files.backends.s3_objects import CONNECTIONS, MissingObject, client, client_for

if TYPE_CHECKING:
    from mypy_boto3_s3.type_defs import PartTypeDef

_LINK_SECONDS = 900
_PART_LINK_SECONDS = 24 * 3600
_connections: dict[tuple[str | None, int], Any] = {}


class BucketStorage(S3Storage, Backend):  # type: ignore[misc]
    client_config = Config(
        signature_version="s3v4",
        retries={"mode": "standard", "total_max_attempts": 3},
        connect_timeout=20,  # which also bounds a stall while sending
        read_timeout=60,
        max_pool_connections=CONNECTIONS,
        # Not every S3 server knows the newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )

    @property
    def connection(self) -> Any:
        """One for each process, not each thread: it is slow to make, and forks may not share it."""
        if (key := (self.endpoint_url, os.getpid())) not in _connections:
            self._connections.connection = None  # it may be the parent's
            _connections[key] = super().connection
        return _connections[key]

    @property
    def bucket(self) -> Any:
        return self.connection.Bucket(self.bucket_name)

    @property
    def address(self) -> str:
        return str(self.locate(""))

    def locate(self, key: str) -> S3Location:
        return S3Location(self.bucket_name, f"{self.location}/{key}".removeprefix("/"))

    def put(self, key: str, path: Path, durable: bool, cache: bool = False) -> None:
        with path.open("rb") as file:
            objects.upload(file, path.stat().st_size, self.locate(key))
        if cache:
            local_cache.keep(key, path)
        else:
            path.unlink()

    def local_path(self, key: str) -> Path:
        return local_cache.path_of(key, lambda file: objects.download(self.locate(key), file))

    def source(self, key: str, name: str, size: int) -> Source:
        return Source(name, size, lambda: objects.ObjectReader(self.locate(key), size).buffered())

    def size(self, name: str) -> int:
        with suppress(FileNotFoundError), client_for(self.locate(name)):
            return int(S3Storage.size(self, name))
        raise objects.missing(self.locate(name))

    def keys(self, folder: str) -> Iterator[str]:
        found = objects.listing(self.locate(f"{folder}/"))
        return (each["Key"].removeprefix(self.locate("").key) for each in found)

    def delete(self, name: str) -> None:
        with client_for(self.locate(name)):
            S3Storage.delete(self, name)
        local_cache.forget(name)

    def copy_to_bucket(self, pieces: Pieces, whole: Source, target: S3Location) -> None:
        self._join(pieces, target)

    def join(self, pieces: Pieces, key: str) -> Pieces:
        self._join(pieces, self.locate(key))
        return [(key, sum(size for _, size in pieces))]

    def _join(self, pieces: Pieces, target: S3Location) -> None:
        objects.join_objects([(str(self.locate(key)), size) for key, size in pieces], target)

    def download_url(self, key: str, name: str, content_type: str) -> str:
        headers = {
            "ResponseContentDisposition": content_disposition_header(True, name),
            "ResponseContentType": content_type,
        }
        return str(cast(S3Storage, storages["s3 for browsers"]).url(key, headers, _LINK_SECONDS))

    def begin_upload(self, key: str) -> str:
        with client_for(place := self.locate(key)) as s3:
            return s3.create_multipart_upload(Bucket=place.bucket, Key=place.key)["UploadId"]

    def part_url(self, upload: Upload, number: int, size: int) -> str:
        part = self._transfer(upload) | {"PartNumber": number}
        signer = client("s3 for browsers")
        return signer.generate_presigned_url("upload_part", part, _PART_LINK_SECONDS)

    def parts(self, upload: Upload) -> dict[int, int]:
        return {part["PartNumber"]: part["Size"] for part in self._parts(upload)}

    def finish_upload(self, upload: Upload) -> None:
        parts: Any = [
            {"PartNumber": p["PartNumber"], "ETag": p["ETag"]} for p in self._parts(upload)
        ]
        # It is missing if another call has finished it.
        with suppress(MissingObject), client_for(self.locate(upload.key)) as s3:
            s3.complete_multipart_upload(**self._transfer(upload), MultipartUpload={"Parts": parts})

    def abort_upload(self, upload: Upload) -> None:
        with suppress(MissingObject), client_for(self.locate(upload.key)) as s3:
            s3.abort_multipart_upload(**self._transfer(upload))

    def _transfer(self, upload: Upload) -> dict[str, Any]:
        place = self.locate(upload.key)
        return {"Bucket": place.bucket, "Key": place.key, "UploadId": upload.transfer}

    def _parts(self, upload: Upload) -> list["PartTypeDef"]:
        with suppress(MissingObject), client_for(self.locate(upload.key)) as s3:
            pages = s3.get_paginator("list_parts").paginate(**self._transfer(upload))
            return [part for page in pages for part in page.get("Parts", [])]
        return []
