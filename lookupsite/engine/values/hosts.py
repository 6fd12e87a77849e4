"""Host names in the one form in which they are compared: lower-case ASCII, with no final dot."""

from contextlib import suppress
from urllib.parse import unquote

import idna
import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.kernels.jit import Bytes, Longs, OutLongs, inline, kernel
from lookupsite.engine.values.text import rewrite

_DOT, _COLON, _SLASH, _AT, _OPEN, _CLOSE, _ANGLE, _ZERO, _NINE = b".:/@[]>09"
_BACKSLASH, _QUESTION, _HASH, _OPEN_ANGLE, _H, _P, _SPACE, _QUOTE = b'\\?#<hp "'
_LONGEST = 253
_PLAIN = np.zeros(256, np.uint8)
_PLAIN[list(b"abcdefghijklmnopqrstuvwxyz0123456789-_.")] = 1


def domain_names(cells: Text) -> Text:
    """The names as DNS has them: `Bücher.example.` is `xn--bcher-kva.example`."""
    unusual = pc.or_(pc.invert(pc.string_is_ascii(cells)), pc.match_substring(cells, "%"))
    spelled = rewrite(cells, arrays.to_mask(unusual).nonzero()[0], _to_ascii)
    return pc.ascii_rtrim(pc.ascii_lower(spelled), ".")


def hosts_in(cells: Text) -> Text:
    """The host of each host, `host:port`, URL or email address."""
    offsets, data = arrays.parts(cells)
    starts, ends = (arrays.empty(len(cells), np.int64) for _ in range(2))
    if not _find_hosts(offsets, data, _PLAIN, starts, ends):
        return cells
    return domain_names(arrays.gather(data, starts, ends))


def suffixes_of(hosts: Text, shortest: int, longest: int) -> tuple[Array, Array, Array]:
    """Each name and each that it lies under, within those sizes: whose it is, its start and end."""
    offsets, data = arrays.parts(hosts)
    room = len(hosts) + int(np.count_nonzero(arrays.content(hosts) == _DOT))
    owners, starts, ends = (arrays.empty(room, np.int64) for _ in range(3))
    count = _find_suffixes(offsets, data, shortest, longest, owners, starts, ends)
    return owners[:count], starts[:count], ends[:count]


def _to_ascii(name: str) -> str:
    name = unquote(name)
    with suppress(idna.IDNAError):  # a name that could not be registered is still compared
        name = idna.uts46_remap(name, std3_rules=False)
    return ".".join(
        label
        if label.isascii() or len(label) > _LONGEST
        else f"xn--{label.lower().encode('punycode').decode()}"
        for label in name.split(".")
    )


@inline
def _ends_authority(byte: int) -> bool:
    """Browsers take a backslash for a slash, so `a.test\\@b.test` leads to `a.test`."""
    return byte in (_SLASH, _BACKSLASH, _QUESTION, _HASH)


@inline
def _is_web_scheme(data: Bytes, start: int, end: int) -> bool:
    """`http:` or `https:` in any case, or `hxxp:`, as threat reports write it."""
    is_scheme = 5 <= end - start <= 6 and data[end - 1] == _COLON
    return bool(is_scheme and data[start] | _SPACE == _H and data[start + 3] | _SPACE == _P)


@inline
def _starts_as_url(data: Bytes, start: int, end: int) -> bool:
    """With a scheme and a slash, or with two slashes. A name like that has to be in quotes."""
    at = start
    while at < end and not (_ends_authority(data[at]) or data[at] in (_SPACE, _QUOTE)):
        at += 1
    if at + 1 >= end or data[at] not in (_SLASH, _BACKSLASH):
        return False
    return bool(data[at + 1] == _SLASH if at == start else data[at - 1] == _COLON)


@inline
def _after_name(data: Bytes, start: int, end: int) -> int:
    """In `Order #12 <shop@example.com>`, the name may hold anything. But a URL may end so too."""
    if data[end - 1] != _ANGLE or _starts_as_url(data, start, end):
        return start
    has_at = False
    for at in range(end - 2, start, -1):
        has_at |= data[at] == _AT
        if data[at] == _OPEN_ANGLE and data[at - 1] == _SPACE and has_at:
            return at + 1
    return start


@inline
def _host_span(data: Bytes, start: int, end: int) -> tuple[int, int]:
    start = stop = _after_name(data, start, end)
    while stop < end and not _ends_authority(data[stop]):
        stop += 1
    has_slashes = stop + 1 < end and data[stop] == _SLASH and data[stop + 1] == _SLASH
    is_web = _is_web_scheme(data, start, stop)
    if is_web or (has_slashes and (stop == start or data[stop - 1] == _COLON)):
        stop += 0 if is_web else 2
        while is_web and stop < end and data[stop] in (_SLASH, _BACKSLASH):  # as browsers do
            stop += 1
        start = stop
        while stop < end and not _ends_authority(data[stop]):
            stop += 1
    colons = last_colon = 0
    for at in range(start, stop):
        if data[at] == _AT:
            start, colons = at + 1, 0
        elif data[at] == _COLON:
            colons, last_colon = colons + 1, at
    if start < stop and data[stop - 1] == _ANGLE:  # Ann <ann@example.com>
        stop -= 1
    if start < stop and data[start] == _OPEN:
        for at in range(start, stop):
            if data[at] == _CLOSE:
                return start + 1, at
    return start, last_colon if colons == 1 else stop  # more colons are an IPv6 address


@kernel
def _find_hosts(
    offsets: Longs, data: Bytes, plain: Bytes, starts: OutLongs, ends: OutLongs
) -> bool:
    """Says whether any cell is more than a name that is in its final form already."""
    any_other = False
    for i in range(len(starts)):
        start, end = offsets[i], offsets[i + 1]
        is_plain = start == end or data[end - 1] != _DOT
        for at in range(start, end):
            is_plain &= plain[data[at]] != 0
        starts[i], ends[i] = (start, end) if is_plain else _host_span(data, start, end)
        any_other |= not is_plain
    return any_other


@kernel
def _find_suffixes(
    offsets: Longs,
    data: Bytes,
    shortest: int,
    longest: int,
    owners: OutLongs,
    starts: OutLongs,
    ends: OutLongs,
) -> int:
    count = 0
    for i in range(len(offsets) - 1):
        start, end = offsets[i], offsets[i + 1]
        digits = end
        while digits > start and _ZERO <= data[digits - 1] <= _NINE:
            digits -= 1
        is_address = start < digits < end and data[digits - 1] == _DOT  # 1.2.3.4 is not under 3.4
        for at in range(max(start, end - longest), end - shortest + 1):
            if at == start or (data[at - 1] == _DOT and not is_address):
                owners[count], starts[count], ends[count] = i, at, end
                count += 1
    return count
