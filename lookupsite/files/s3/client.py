"""Reaching S3, and telling its passing faults from its refusals."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, Self, cast

import urllib3
from botocore import exceptions
from botocore.config import Config
from django.conf import settings
from s3transfer.exceptions import RetriesExceededError
from storages.backends.s3 import S3Storage

from lookupsite.errors import Outage, Refusal

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

CONNECTIONS = 64
_UNREACHABLE = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    urllib3.exceptions.HTTPError,
    RetriesExceededError,
)


class Storage(S3Storage):  # type: ignore[misc]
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


class S3Location(NamedTuple):
    bucket: str
    key: str

    @classmethod
    def at(cls, address: str) -> Self:
        bucket, _, key = address.removeprefix("s3://").partition("/")
        return cls(bucket, key)

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"


class MissingObject(Refusal, FileNotFoundError):
    pass


def client(for_browsers: bool = False) -> "S3Client":
    return _client("s3 for browsers" if for_browsers else "s3", os.getpid())


@functools.cache
def _client(alias: str, pid: int) -> "S3Client":
    """One for each process: threads may share a client, and forks may not."""
    storage = Storage(**settings.STORAGES[alias]["OPTIONS"])
    return cast("S3Client", storage.connection.meta.client)


@contextmanager
def reaching(place: S3Location) -> Iterator["S3Client"]:
    try:
        yield client()
    except _UNREACHABLE as error:
        raise Outage("The file store is not answering.") from error
    except exceptions.NoCredentialsError as error:
        raise Refusal("The site has no keys for S3. Tell its operator.", "denied") from error
    except exceptions.ClientError as error:
        raise _meaning(error, place) from error


def _meaning(error: exceptions.ClientError, place: S3Location) -> Exception:
    status = error.response["ResponseMetadata"].get("HTTPStatusCode", 500)
    code = error.response.get("Error", {}).get("Code", "")
    if status >= 500 or status == 429 or code in ("RequestTimeout", "InternalError", "SlowDown"):
        return Outage("The file store is not answering.")
    if status == 404:
        return MissingObject(f"There is nothing at {place}. Check the address.", "missing")
    if status in (412, 416):
        return Refusal(f"{place} changed after it was chosen. Choose it again.", "changed")
    return Refusal(f"S3 refused access to {place} ({code}). Tell the site's operator.", "denied")
