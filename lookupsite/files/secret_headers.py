"""The headers that are sent to a feed or a destination. They are stored only encrypted."""

import base64
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec
from django.conf import settings
from django.utils.crypto import salted_hmac

from lookupsite.errors import Refusal
from lookupsite.files.web_addresses import WebAddress, is_url

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

Headers = Mapping[str, str]
MOST_HEADERS, LONGEST_VALUE = 20, 8000
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,100}")
_RESERVED = {
    *("host", "content-length", "content-encoding", "transfer-encoding", "connection", "upgrade"),
    *("expect", "te", "range", "accept-encoding", "if-none-match", "if-modified-since"),
}


def check_headers(headers: Headers) -> None:
    """No message quotes what was given, since a secret can be typed in the wrong place."""
    if len(headers) > MOST_HEADERS:
        raise _bad(f"There is a limit of {MOST_HEADERS} headers. Send fewer.")
    for name, value in headers.items():
        if not _NAME.fullmatch(name):
            raise _bad("A header's name is letters, digits and hyphens, such as X-Api-Key.")
        if name.lower() in _RESERVED:
            raise _bad(f"The site sets the header {name} itself. Leave it out.")
        if not (value.isascii() and value.isprintable() and len(value) <= LONGEST_VALUE):
            raise _bad(f"A header's value is one line of up to {LONGEST_VALUE:,} ASCII characters.")


def parse_headers(text: str) -> dict[str, str]:
    """From lines of `Name: value`, or from a JSON object."""
    if text.lstrip().startswith("{"):
        try:
            headers = msgspec.json.decode(text, type=dict[str, str])
        except msgspec.DecodeError:
            raise _bad("headers must be a JSON object, with text for each value.") from None
    else:
        lines = [line.partition(":") for line in text.splitlines() if line.strip()]
        if not all(colon for _, colon, _ in lines):
            raise _bad("Write each header on a line of its own, as Name: value.")
        headers = {name.strip(): value.strip() for name, _, value in lines}
    check_headers(headers)
    return headers


def encrypt(headers: Headers) -> str:
    check_headers(headers)
    return _cipher().encrypt(msgspec.json.encode(dict(headers))).decode() if headers else ""


def decrypt(stored: str) -> dict[str, str]:
    from cryptography.fernet import InvalidToken

    try:
        return msgspec.json.decode(_cipher().decrypt(stored), type=dict[str, str]) if stored else {}
    except InvalidToken:
        raise Refusal(
            "The stored headers cannot be read, because the site's secret key has changed. "
            "Enter them again.",
            "headers_lost",
        ) from None


def header_names(stored: str) -> list[str]:
    try:
        return list(decrypt(stored))
    except Refusal:
        return []


def headers_to_store(given: Headers | None, address: str, stored: str, old_address: str) -> str:
    """Headers that are not given again stay, but never follow the address to another server."""
    if given and not is_url(address):
        raise _bad("Headers go only with a URL. Leave them out.")
    if given is not None:
        return encrypt(given)
    origins = [is_url(each) and WebAddress.parse(each).origin for each in (address, old_address)]
    return stored if origins[0] == origins[1] else ""


def redact(text: str, headers: Headers) -> str:
    """For another server's words, which may repeat a header, or just the token in it."""
    secrets = {part for value in headers.values() for part in (value, *value.split()[-1:]) if part}
    secrets |= {secret.replace("/", "\\/") for secret in secrets}  # as JSON may spell it
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    return text


def _cipher() -> "Fernet":
    from cryptography.fernet import Fernet  # slow to import, and most sites store no headers

    key = salted_hmac("lookupsite.headers", "", settings.SECRET_KEY, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


def _bad(message: str) -> Refusal:
    return Refusal(message, path="headers")
