"""The shared storage: a bucket, with a local cache for the files that are mapped into memory."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import NoCredentialsError
from django.core.files.storage import storages
from django.utils.http import content_disposition_header
from storages.backends.s3 import S3Storage

from lookupsite.engine.formats.source import Source
from lookupsite.errors import Refusal
from lookupsite.files.backends import cache as local_cache
from lookupsite.files.backends import s3_objects as objects
from lookupsite.files.backends.base import Backend, BeforeShowing, Pieces, S3Location, Upload
from lookupsite.files.backends.s3_objects import CONNECTIONS, MissingObject, client_for

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import PartTypeDef

_LINK_SECONDS = 900
_PART_LINK_SECONDS = 24 * 3600
_AMAZON = re.compile(r"https://s3[\w.-]*?\.(amazonaws\.[a-z.]+)")  # .com, .com.cn, .eu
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
            made = super().connection
            for operation in ("PutObject", "UploadPart"):
                event = f"before-parameter-build.s3.{operation}"
                made.meta.client.meta.events.register(event, objects.add_checksum)
            _connections[key] = made
        return _connections[key]

    def _create_session(self) -> boto3.Session:
        """A client made while no keys could be found would never look for them again."""
        session: boto3.Session = super()._create_session()
        if session.get_credentials() is None:
            raise NoCredentialsError
        return session

    @cached_property
    def signer(self) -> "S3Client":
        """boto3 follows a redirect to the bucket's region, but a signed address cannot."""
        region = objects.region_of(self.bucket_name)
        with client_for(self.locate("")):
            return self._signer(self._create_session(), region, self.client_config)

    def _signer(self, session: boto3.Session, region: str | None, config: Config) -> "S3Client":
        s3 = session.client("s3", region, endpoint_url=self.endpoint_url, config=config)
        if self.endpoint_url or not _AMAZON.fullmatch(s3.meta.endpoint_url):
            return s3
        # Otherwise boto3 signs for the global host, which regions since 2019 refuse.
        virtual = config.merge(Config(s3={"addressing_style": "virtual"}))
        return session.client("s3", region, config=virtual)

    @cached_property
    def origin(self) -> str:
        """Found without keys or a request, so that pages open while S3 is away."""
        unsigned = Config(signature_version=UNSIGNED)
        s3 = _for_browsers()._signer(boto3.Session(), self.region_name, unsigned)
        if amazon := _AMAZON.fullmatch(s3.meta.endpoint_url):
            return f"https://*.{amazon[1]}"  # whichever region the bucket is in
        any_object = {"Bucket": self.bucket_name, "Key": "any"}
        url = urlsplit(s3.generate_presigned_url("get_object", any_object))
        return f"{url.scheme}://{url.netloc}"

    @property
    def bucket(self) -> Any:
        return self.connection.Bucket(self.bucket_name)

    @property
    def address(self) -> str:
        return str(self.locate(""))

    def locate(self, key: str) -> S3Location:
        return S3Location(self.bucket_name, f"{self.location}/{key}".removeprefix("/"))

    def put(self, key: str, path: Path, cache: bool = False) -> None:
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

    def sizes(self, folder: str) -> Iterator[tuple[str, int]]:
        found = objects.listing(self.locate(f"{folder}/"))
        return ((each["Key"].removeprefix(self.locate("").key), each["Size"]) for each in found)

    def delete(self, name: str) -> None:
        with client_for(self.locate(name)):
            S3Storage.delete(self, name)
        local_cache.forget(name)

    def copy_to_bucket(
        self, pieces: Pieces, whole: Source, target: S3Location, before: BeforeShowing = None
    ) -> None:
        try:
            self._join(pieces, target, before)
        except Refusal as refusal:
            if refusal.code != "denied":
                raise
            # S3 may refuse to copy what it would take as an upload, as between regions.
            objects.upload_source(whole, target, before)

    def join(self, pieces: Pieces, key: str) -> Pieces:
        self._join(pieces, self.locate(key))
        return [(key, sum(size for _, size in pieces))]

    def _join(self, pieces: Pieces, target: S3Location, before: BeforeShowing = None) -> None:
        objects.join_objects(
            [(str(self.locate(key)), size) for key, size in pieces], target, before
        )

    def download_url(self, key: str, name: str, content_type: str) -> str:
        place = self.locate(key)
        request = {
            "Bucket": place.bucket,
            "Key": place.key,
            "ResponseContentDisposition": content_disposition_header(True, name),
            "ResponseContentType": content_type,
        }
        return self._signed_url("get_object", request, _LINK_SECONDS)

    def _signed_url(self, operation: str, request: dict[str, Any], seconds: int) -> str:
        with client_for(self.locate("")):  # signing may renew a role's keys, which can fail
            return _for_browsers().signer.generate_presigned_url(operation, request, seconds)

    def begin_upload(self, key: str) -> str:
        with client_for(place := self.locate(key)) as s3:
            return s3.create_multipart_upload(Bucket=place.bucket, Key=place.key)["UploadId"]

    def part_url(self, upload: Upload, number: int, size: int) -> str:
        """The length is signed too, or the address would take 5 GB whatever was announced."""
        part = self._transfer(upload) | {"PartNumber": number, "ContentLength": size}
        return self._signed_url("upload_part", part, _PART_LINK_SECONDS)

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


def _for_browsers() -> BucketStorage:
    return cast(BucketStorage, storages["s3 for browsers"])
