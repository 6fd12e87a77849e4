"""Requests to a site's API, whose failures become errors that say what the site said."""

import io
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

import msgspec
import urllib3
from tqdm import tqdm

from lookupsite.errors import Outage, Refusal

_PIECE_BYTES = 1 << 20
_QUIET_SECONDS = 2  # a transfer that takes less shows no progress
_PASSING = (429, 502, 503, 504)
# A POST is sent again only if it never reached the site.
_RETRIES = urllib3.Retry(3, backoff_factor=0.3, status_forcelist=_PASSING, raise_on_status=False)


class SiteError(Refusal):
    """The site said no. `status` is that of its answer, or None for work that failed later."""

    def __init__(self, message: str, code: str = "failed", status: int | None = None) -> None:
        super().__init__(message, code)
        self.status = status


class Connection:
    def __init__(self, url: str, token: str, timeout: float, progress: bool) -> None:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise Refusal("The site's address must be like https://lookups.example.com.")
        if not (token := token.strip()) or not (token.isascii() and token.isprintable()):
            raise Refusal("The token is empty or garbled. Make one under Settings on the site.")
        # The address of any page will do.
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        self._token, self._progress = token, progress
        options: dict[str, Any] = {"timeout": timeout, "retries": _RETRIES}
        self._direct = urllib3.PoolManager(**options)
        self._proxies = {
            scheme: _proxy_manager(address, options)
            for scheme, address in getproxies().items()
            if scheme in ("http", "https")
        }

    def get(self, path: str, **query: object) -> Any:
        with self.open("GET", path, query) as answer:
            return self.json_of(answer)

    def post(self, path: str, body: Mapping[str, object] | None = None) -> Any:
        headers = {"Content-Type": "application/json"}
        with self.open("POST", path, {}, headers, msgspec.json.encode(body or {})) as answer:
            return self.json_of(answer)

    def json_of(self, answer: urllib3.BaseHTTPResponse) -> Any:
        try:
            return msgspec.json.decode(answer.read())
        except msgspec.DecodeError:
            message = f"{self.url} does not answer as Lookupsite does. Check the address."
            raise SiteError(message, "not_a_site", answer.status) from None

    @contextmanager
    def open(
        self,
        method: str,
        path: str,
        query: Mapping[str, object],
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """urllib3 leaves the token behind when it follows a redirect to another host."""
        given = urlencode({key: value for key, value in query.items() if value is not None})
        url = f"{self.url}/api/v1/{path}{'?' * bool(given)}{given}"
        signed = {**(headers or {}), "Authorization": f"Bearer {self._token}"}
        with self._request(method, url, signed, body) as answer:
            yield answer

    def save(self, answer: urllib3.BaseHTTPResponse, file: IO[bytes], label: str) -> None:
        size = int(answer.headers.get("Content-Length", 0)) or None
        with self._bar(f"Downloading {label}", total=size, unit="B") as bar:
            for piece in answer.stream(_PIECE_BYTES):
                bar.update(file.write(piece))

    def upload(self, path: Path, label: str) -> str:
        """Send a file in parts, and give the id that routes take as `upload`."""
        size = path.stat().st_size
        upload = self.post("uploads/", {"name": path.name, "size": size})
        with path.open("rb") as file, self._bar(f"Uploading {label}", total=size, unit="B") as bar:
            for part in upload["parts"]:
                body = _Part(file.read(part["size"]), bar.update)
                headers = {"Content-Length": str(part["size"])}
                with self._request("PUT", part["url"], headers, body) as answer:
                    answer.read()
        return str(self.post(f"uploads/{upload['id']}/finish/")["id"])

    def wait(self, path: str, label: str) -> Any:
        """A version, once the site has built it."""
        pause = 0.05
        with self._bar(f"Building {label}", total=100, bar_format="{l_bar}{bar}| {elapsed}") as bar:
            while (version := self.get(path))["status"] == "processing":
                bar.update(round(100 * version["progress"]) - bar.n)
                time.sleep(pause := min(pause * 1.5, 2))
        return version

    @contextmanager
    def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | IO[bytes] | None
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        parts = urlsplit(url)
        is_proxied = parts.scheme in self._proxies and not proxy_bypass(parts.netloc)
        pool = self._proxies[parts.scheme] if is_proxied else self._direct
        try:
            answer = pool.request(method, url, body, headers=headers, preload_content=False)
            with answer:
                if answer.status >= 400:
                    raise _error(answer, parts.netloc)
                yield answer
        except urllib3.exceptions.HTTPError as error:
            # Not the error itself, which has the address, and that of a part is a secret.
            reason = getattr(error, "reason", None) or type(error).__name__
            problem = f"The connection to {parts.netloc} failed: {reason}."
            raise Outage(f"{problem} Check the address, or try again.") from None

    def _bar(self, label: str, **options: object) -> Any:
        quiet = not self._progress
        return tqdm(
            desc=label, delay=_QUIET_SECONDS, disable=quiet, leave=False, unit_scale=True, **options
        )


class _Part(io.BytesIO):
    """Counts its bytes as they are sent, and only once if they are sent again."""

    def __init__(self, data: bytes, count: Callable[[int], object]) -> None:
        super().__init__(data)
        self._count, self._counted = count, 0

    def read(self, size: int | None = -1, /) -> bytes:
        piece = super().read(size)
        if self.tell() > self._counted:
            self._count(self.tell() - self._counted)
            self._counted = self.tell()
        return piece


def _proxy_manager(address: str, options: dict[str, Any]) -> urllib3.ProxyManager:
    address = address if "://" in address else f"http://{address}"
    auth = urllib3.util.parse_url(address).auth
    headers = urllib3.make_headers(proxy_basic_auth=auth and unquote(auth))
    return urllib3.ProxyManager(address, proxy_headers=headers, **options)


def _error(answer: urllib3.BaseHTTPResponse, host: str) -> Exception:
    try:
        said = msgspec.json.decode(answer.read(), type=dict[str, Any])
        message, code = str(said.pop("error")), str(said.pop("code"))
    except (msgspec.DecodeError, KeyError):  # from a proxy, or from storage
        said, message, code = {}, f"{host} answered {answer.status} {answer.reason}.", "http"
    if answer.status in _PASSING:
        return Outage(message)
    error = SiteError(message, code, answer.status)
    error.details = said
    return error
