"""URLs in one normal form, so that what is compared with a grant is also what is requested."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple, Self
from urllib.parse import unquote

from lookupsite.errors import Refusal

LONGEST = 8000
_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}|\[[0-9a-f:.]+\]")
_UNRESERVED = re.compile(r"%(2[de]|3\d|4[1-9a-f]|5[\daf]|6[1-9a-f]|7[\dae])", re.IGNORECASE)
# Some servers decode a path twice, split it at a backslash, or drop what follows a semicolon.
_LEADS_UP = re.compile(r"[/\\]\.\.[\s\0]*([/\\;]|$)")
_INTERNET_V6, _NAT64 = ip_network("2000::/3"), ip_network("64:ff9b::/96")
_AZURE_HOST = ip_address("168.63.129.16")  # a public number that leads to the machine's own host


def is_url(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


class WebAddress(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str
    query: str = ""

    @classmethod
    def parse(cls, text: str, wildcard: bool = False) -> Self:
        """With `wildcard`, as in a grant, the host may start with `*.`."""
        from urllib3.util import parse_url  # not at start-up, which every command pays for

        if not is_url(text) or not text.isprintable() or "\\" in text or len(text) > LONGEST:
            raise _unreadable()
        start, mark, query = text.partition("?")
        try:
            url = parse_url(_UNRESERVED.sub(lambda found: unquote(found[0]), start) + mark + query)
        except ValueError:
            raise _unreadable() from None
        if url.auth is not None:
            raise Refusal(
                "A URL cannot hold a user name or a password, since it is shown to members. "
                "Send those in an Authorization header."
            )
        scheme, host, path = url.scheme or "", (url.host or "").lower(), url.path or "/"
        host = host.removesuffix(".")
        if not _HOST.fullmatch(host.removeprefix("*.") if wildcard else host) or url.port == 0:
            raise _unreadable()
        if _LEADS_UP.search(unquote(unquote(path))):
            raise Refusal("The URL's path has an escaped `..` in it. Give the plain path.")
        return cls(scheme, host, url.port or _PORTS[scheme], path, url.query or "")

    def __str__(self) -> str:
        """Without the query, which may hold a key. This is the form for messages and logs."""
        return self.origin + self.path

    @property
    def origin(self) -> str:
        port = "" if self.port == _PORTS[self.scheme] else f":{self.port}"
        return f"{self.scheme}://{self.host}{port}"

    @property
    def target(self) -> str:
        return f"{self.path}?{self.query}" if self.query else self.path

    @property
    def whole(self) -> str:
        return self.origin + self.target

    @property
    def is_wildcard(self) -> bool:
        return self.host.startswith("*.")

    def covers(self, other: "WebAddress") -> bool:
        """Whole labels and whole segments only: `/team` does not cover `/team-b`."""
        is_under = self.is_wildcard and other.host.endswith(self.host[1:])
        return (
            (self.scheme, self.port) == (other.scheme, other.port)
            and (is_under or other.host == self.host)
            and f"{other.path}/".startswith(self.path.removesuffix("/") + "/")
        )


def is_public(number: str) -> bool:
    """Whether an IP address is on the internet, also if it is IPv4 wrapped in IPv6."""
    address = ip_address(number)
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(inner))
        return address in _INTERNET_V6 and address.is_global
    return address.is_global and not address.is_multicast and address != _AZURE_HOST


def _unreadable() -> Refusal:
    return Refusal("That is not a URL that can be used. Write it as https://example.com/path.")
