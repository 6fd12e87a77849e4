"""The site's one way to other servers. Each request, and each redirect, must lie within a grant."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import urljoin

import urllib3
from django.conf import settings
from urllib3 import exceptions

from lookupsite.errors import Refusal
from lookupsite.files.connections import Deadline, pool_manager
from lookupsite.files.grants import check_url
from lookupsite.files.secret_headers import Headers, redact
from lookupsite.files.web_addresses import WebAddress

MOST_REDIRECTS = 5
_KEEPING_THE_BODY = (307, 308)
_PIECE_BYTES, _REASON_BYTES = 1 << 20, 64 << 10


class Unreachable(Refusal):
    """No whole answer came. Unlike other refusals, it may pass by itself."""


@dataclass(frozen=True)
class Reply:
    address: WebAddress  # after any redirects
    response: urllib3.BaseHTTPResponse
    secrets: Headers
    deadline: Deadline

    @property
    def status(self) -> int:
        return self.response.status

    @property
    def status_in_words(self) -> str:
        known = {each.value: each.phrase for each in HTTPStatus}
        return f"{self.status} {known.get(self.status, '')}".strip()

    def header(self, name: str) -> str:
        """Empty unless it is fit to be stored and sent back."""
        value = self.response.headers.get(name, "")
        return value if value.isascii() and value.isprintable() and len(value) < 1000 else ""

    def pieces(self) -> Iterator[bytes]:
        """The body as it was sent, still packed if it was."""
        yield from self.response.stream(_PIECE_BYTES, decode_content=False)
        self.deadline.check()  # a connection that was cut looks like the end of a body

    def start(self) -> bytes:
        """A short body whole, which frees its connection for the next request."""
        return self.response.read(_REASON_BYTES, decode_content=False)

    def reason(self) -> str:
        """The start of the body, fit to be shown."""
        words = redact(self.start().decode(errors="replace"), self.secrets).split()
        return "".join(filter(str.isprintable, " ".join(words)[:500]))


@contextmanager
def request(
    url: str, secrets: Headers, headers: Headers, seconds: float, body: bytes | None = None
) -> Iterator[Reply]:
    """GET, or with a `body` POST. `seconds` is for everything, reading the reply included.

    `secrets` go only to the first server, and not even to that one once a redirect has left it.
    """
    address, sent = WebAddress.parse(url), secrets
    with Deadline(seconds) as deadline:
        for hops in range(MOST_REDIRECTS + 1):
            with (
                _naming_failures(address, deadline, seconds),
                _exchange(address, headers, sent, body, deadline, bool(hops)) as response,
            ):
                location = response.get_redirect_location()
                if not location or (body is not None and response.status not in _KEEPING_THE_BODY):
                    yield Reply(address, response, secrets, deadline)
                    return
            before, address = address, _redirected(address, location)
            sent = sent if address.origin == before.origin else {}
    raise Refusal(f"{address.host} redirects over {MOST_REDIRECTS} times. Give the final URL.")


@contextmanager
def _exchange(
    address: WebAddress,
    headers: Headers,
    secrets: Headers,
    body: bytes | None,
    deadline: Deadline,
    is_redirect: bool,
) -> Iterator[urllib3.BaseHTTPResponse]:
    grant = check_url(address, write=body is not None, is_redirect=is_redirect)
    pool = pool_manager(grant.is_wildcard).connection_from_url(address.origin)
    sent = urllib3.HTTPHeaderDict({"User-Agent": "Lookupsite", **headers})
    sent.update(secrets)
    response = pool.urlopen(
        "GET" if body is None else "POST",
        address.target,
        body,
        sent,
        retries=False,
        redirect=False,
        assert_same_host=False,
        timeout=max(min(deadline.left, settings.SILENCE_SECONDS), 0.001),
        preload_content=False,
        decode_content=False,
    )
    try:
        deadline.check()  # headers that were cut off look whole
        yield response
    finally:
        response.close()  # a connection whose reply was read is back in the pool already
        response.release_conn()


def _redirected(address: WebAddress, location: str) -> WebAddress:
    try:
        return WebAddress.parse(urljoin(address.whole, location))
    except (Refusal, ValueError):
        raise Refusal(f"{address} redirects to an address that cannot be used.") from None


@contextmanager
def _naming_failures(address: WebAddress, deadline: Deadline, seconds: float) -> Iterator[None]:
    """In words of our own, since the library's quote the URL's query and what the server sent."""
    try:
        yield
    except (exceptions.HTTPError, TimeoutError) as error:
        if not deadline.left:
            problem = f"did not finish answering within the limit of {seconds:g} seconds"
        elif isinstance(error, exceptions.NameResolutionError):
            problem = "was not found. Check the host's name"
        elif isinstance(error, exceptions.NewConnectionError):
            problem = "does not take connections. Check the port, and that the server is up"
        elif isinstance(error, exceptions.TimeoutError | TimeoutError):
            problem = f"did not answer within the limit of {settings.SILENCE_SECONDS:g} seconds"
        elif isinstance(error, exceptions.SSLError):
            cause = getattr(error.args[0], "verify_message", "") or "the TLS exchange failed"
            problem = f"has no certificate that can be trusted ({cause.rstrip('.')})"
        else:
            problem = "closed the connection early, so its answer is cut short"
        raise Unreachable(f"{address.origin} {problem}.", "unreachable") from None
