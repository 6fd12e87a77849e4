"""Downloading a granted URL into a stored file."""

import re
from email.message import Message
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from django.conf import settings

from lookupsite.engine.limits import Limits
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.buckets import bucket_file
from lookupsite.files.models import StoredFile
from lookupsite.files.quotas import check_storage
from lookupsite.files.secret_headers import Headers, check_headers
from lookupsite.files.slots import waiting_slot
from lookupsite.files.uploads import largest_file, new_file
from lookupsite.files.web_addresses import is_url

if TYPE_CHECKING:
    from lookupsite.files.http_client import Reply

_WEB_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*<(!--|!doctype|\?xml|(html|head|body|title|meta|script|div|h\d|p|br|pre"
    rb"|center)[\s>/])",
    re.IGNORECASE,
)
_FIXES = {
    401: "Check the headers that sign in.",
    403: "Check the headers that sign in.",
    404: "Check the URL.",
    429: "Ask less often.",
}


class NotFetched(Refusal):
    """The server answered, but with no file."""

    def __init__(self, message: str, answered: int) -> None:
        super().__init__(message, "not_fetched")
        self.answered = answered


class Fetched(NamedTuple):
    file: StoredFile
    etag: str
    modified: str


def file_at(address: str, headers: Headers | None = None) -> StoredFile:
    """What a request names as its `object`: an object in a bucket, or a copy of a URL's content."""
    if not is_url(address):
        if headers:
            raise Refusal("Headers go only with a URL. Leave them out.", path="headers")
        return bucket_file(address)
    check_headers(headers or {})
    with waiting_slot():
        fetched = fetch(address, headers or {}, largest_file())
    assert fetched  # nothing was asked on a condition
    return fetched.file


def fetch(
    url: str,
    secrets: Headers,
    most_bytes: int,
    etag: str = "",
    modified: str = "",
    may_be_empty: bool = False,
) -> Fetched | None:
    """None if the server says that nothing has changed since `etag` or `modified`."""
    from lookupsite.files.http_client import request  # urllib3 is slow to import

    given = {"If-None-Match": etag, "If-Modified-Since": modified}
    conditions = {name: value for name, value in given.items() if value}
    with request(url, secrets, conditions, settings.FETCH_SECONDS) as reply:
        if reply.status == 304 and conditions:
            return None
        if reply.status != 200:
            problem = f"{reply.address.origin} answered {reply.status_in_words}."
            raise NotFetched(
                f"{problem} {_FIXES.get(reply.status, 'It gave no file.')}", reply.status
            )
        file = _save(reply, Limits(file_bytes=most_bytes), may_be_empty)
        return Fetched(file, reply.header("ETag"), reply.header("Last-Modified"))


def _save(reply: "Reply", limits: Limits, may_be_empty: bool) -> StoredFile:
    if (length := reply.header("Content-Length")).isdecimal():
        limits.check_file(int(length))
        check_storage(int(length))
    file = new_file(_name_of(reply), 0)
    with store.create(file.key) as stored:
        start = b""
        for piece in reply.pieces():
            start += piece[: 1024 - len(start)]
            file.size += stored.write(piece)
            limits.check_file(file.size)
        check_storage(file.size)
        if not start.strip() and file.size == len(start) and not may_be_empty:
            raise Refusal(f"{reply.address.origin} sent an empty file.", "empty")
        if _WEB_PAGE.match(start):
            problem = f"{reply.address.origin} sent an HTML or XML page, and not a table."
            raise Refusal(f"{problem} Check the URL, and the headers that sign in.", "unreadable")
    file.save()
    return file


def _name_of(reply: "Reply") -> str:
    parser = Message()
    parser["Content-Disposition"] = reply.header("Content-Disposition")
    return parser.get_filename() or unquote(reply.address.path)
