"""What `check --deploy` tries on the site's bucket, beyond writing and reading a file."""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import urllib3
from django.conf import settings
from django.core import checks

from lookupsite.errors import Refusal
from lookupsite.files.backends.s3 import BucketStorage
from lookupsite.files.backends.s3_objects import MissingObject, client_for

_CONTENT = b"check"
_GUIDE = "See Amazon S3 in docs/deployment.md."


@dataclass
class _Upload:
    key: str
    transfer: str
    part_size: int = len(_CONTENT)


def check_bucket(storage: BucketStorage) -> Iterator[checks.CheckMessage]:
    key = f"check-{secrets.token_hex(8)}"
    yield from _missing_key(storage, key)
    yield from _old_versions(storage)
    upload = _Upload(key, storage.begin_upload(key))
    try:
        yield from _signed_urls(storage, upload)
    except urllib3.exceptions.HTTPError as error:
        problem = f"This machine cannot reach {storage.origin}, so signed addresses were not tried."
        hint = f"Browsers must reach it. Check LOOKUPSITE_S3_PUBLIC_ENDPOINT. ({error})"
        yield checks.Warning(problem, hint, id="lookupsite.W006")
    finally:
        storage.delete(key)
    storage.abort_upload(upload)


def _missing_key(storage: BucketStorage, key: str) -> Iterator[checks.Error]:
    try:
        with suppress(MissingObject):
            storage.size(key)
    except Refusal:
        problem = "S3 answers 'denied' for a file that is not there, so no index can be built."
        hint = f"Allow s3:ListBucket on the bucket. {_GUIDE}"
        yield checks.Error(problem, hint, id="lookupsite.E009")


def _old_versions(storage: BucketStorage) -> Iterator[checks.Warning]:
    place, versioning = storage.locate(""), None
    rules: list[Any] = []
    # The site needs no right to read these, and not every server has them.
    with suppress(Refusal), client_for(place) as s3:
        versioning = s3.get_bucket_versioning(Bucket=place.bucket).get("Status")
        rules = s3.get_bucket_lifecycle_configuration(Bucket=place.bucket)["Rules"]
    expires = any(
        rule["Status"] == "Enabled"
        and "NoncurrentVersionExpiration" in rule
        and place.key.startswith(rule.get("Filter", rule).get("Prefix", ""))
        for rule in rules
    )
    if versioning == "Enabled" and not expires:
        problem = "The bucket keeps versions, and no rule was found that removes deleted files."
        hint = f"Add a lifecycle rule with NoncurrentVersionExpiration. {_GUIDE}"
        yield checks.Warning(problem, hint, id="lookupsite.W007")


def _signed_urls(storage: BucketStorage, upload: _Upload) -> Iterator[checks.Error]:
    """An upload in parts and a download, as a browser makes them."""
    url = storage.part_url(upload, 1, len(_CONTENT))
    asking = {"Origin": settings.SITE_URL, "Access-Control-Request-Method": "PUT"}
    allowed = _fetch("OPTIONS", url, headers=asking).headers.get("Access-Control-Allow-Origin")
    if allowed not in ("*", settings.SITE_URL):
        problem = f"The bucket does not let pages at {settings.SITE_URL} upload to it."
        yield checks.Error(problem, "Run lookupsite prepare_bucket.", id="lookupsite.E010")
    if (answer := _fetch("PUT", url, body=_CONTENT)).status == 200:
        storage.finish_upload(upload)
        url = storage.download_url(upload.key, "check.txt", "text/plain")
        if (answer := _fetch("GET", url)).data == _CONTENT:
            return
    code = answer.data.partition(b"<Code>")[2].partition(b"<")[0].decode(errors="replace")
    problem = f"{urlsplit(url).netloc} refused a signed address: {answer.status} {code}".strip()
    hint = (
        "A proxy at LOOKUPSITE_S3_PUBLIC_ENDPOINT must pass the host and the path unchanged, "
        "and the site's own bucket must not use Object Lock."
    )
    yield checks.Error(problem, hint, id="lookupsite.E011")


def _fetch(method: str, url: str, **request: Any) -> urllib3.BaseHTTPResponse:
    return urllib3.request(method, url, retries=False, timeout=20, **request)
