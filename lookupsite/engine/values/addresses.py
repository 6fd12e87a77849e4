"""IP addresses and networks, as spans on one line of 128-bit points.

IPv4 takes the first 2**32 points, and the IPv6 addresses below `::ffff:0:0` move up to make room.
So `::ffff:10.0.0.1` is `10.0.0.1`, each family keeps its order, and `::/0` holds no IPv4 address.
"""

import ipaddress
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.kernels.jit import Bytes, Longs, OutInts, OutWords, inline, kernel
from lookupsite.engine.values.text import rewrite

_ZERO, _NINE, _DOT, _COLON, _SLASH, _PERCENT, _A, _F, _LOWER_CASE = b"09.:/%af "
_OPEN, _CLOSE = b"[]"
_ALL = np.uint64(2**64 - 1)
IPV4_POINTS = np.uint64(2**32)
_MAPPED = np.uint64(0xFFFF << 32)
_NONE, _ONE = np.uint64(0), np.uint64(1)


@dataclass(frozen=True)
class Addresses:
    points: Array  # for each cell: the high and low word of its first point, then of its last
    host_bits: Array  # 0 for one address, and -1 for a cell that is neither address nor network

    @property
    def valid(self) -> Mask:
        return self.host_bits >= 0

    @property
    def first(self) -> Array:
        return self.points[:, :2]

    @property
    def last(self) -> Array:
        return self.points[:, 2:]


def parse_addresses(trimmed: Text, integers: bool = False, ports: bool = True) -> Addresses:
    """With `integers`, `167772161` is `10.0.0.1`. With `ports`, so is `10.0.0.1:443`."""
    if integers:
        whole = arrays.to_mask(pc.ascii_is_decimal(trimmed)) & (arrays.lengths(trimmed) < 40)
        trimmed = rewrite(trimmed, whole.nonzero()[0], _from_integer)
    points = arrays.empty(4 * len(trimmed), np.uint64)
    host_bits = arrays.empty(len(trimmed), np.int32)
    _parse(*arrays.parts(trimmed), ports, points, host_bits)
    return Addresses(points.reshape(-1, 4), host_bits)


def address_keys(trimmed: Text, integers: bool) -> Text:
    """Cells that are equal where the addresses are, and empty where there is none."""
    read = parse_addresses(trimmed, integers)
    # 10.0.0.1/24 and 10.0.0.2/24 are one network, but they are two keys.
    if len(networks := (read.host_bits > 0).nonzero()[0]):
        hosts = pc.replace_substring_regex(arrays.take(trimmed, networks), r"/\d+$", "")
        read.points[networks, :2] = parse_addresses(hosts).first
    read.points[:, 2], read.points[:, 3] = 0, np.maximum(read.host_bits, 0)
    starts = np.arange(len(trimmed)) * 32
    return arrays.gather(read.points.ravel().view(np.uint8), starts, starts + read.valid * 32)


def written_as_integers(trimmed: Text) -> bool:
    """Whether a column writes its addresses so. Only then is an input such as `80` an address."""
    return bool(arrays.to_mask(pc.ascii_is_decimal(trimmed[:1000])).any())


def _from_integer(cell: str) -> str:
    return str(ipaddress.ip_address(int(cell))) if int(cell) < 2**128 else cell


@inline
def _ipv4(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The address at `at`, or -1, and where it ends."""
    address = 0
    for part in range(4):
        if part:
            if at == end or data[at] != _DOT:
                return -1, at
            at += 1
        value, start = 0, at
        while at < end and at - start < 3 and _ZERO <= data[at] <= _NINE:
            value = value * 10 + data[at] - _ZERO
            at += 1
        # A leading zero means octal to some programs and decimal to others.
        if at == start or value > 255 or (data[start] == _ZERO and at - start > 1):
            return -1, at
        address = address * 256 + value
    return address, at


@inline
def _shift_in(high: np.uint64, low: np.uint64, group: int) -> tuple[np.uint64, np.uint64]:
    return (high << np.uint64(16)) | (low >> np.uint64(48)), (low << np.uint64(16)) | np.uint64(
        group
    )


@inline
def _ipv6(data: Bytes, at: int, end: int) -> tuple[np.uint64, np.uint64, int]:
    """The two words of the address at `at`, and where it ends: -1 if there is none."""
    high = low = head_high = head_low = _NONE
    groups, gap = 0, -1  # `gap` counts the groups before "::"
    if at + 1 < end and data[at] == _COLON and data[at + 1] == _COLON:
        gap, at = 0, at + 2
    while True:
        value, start = 0, at
        while at < end and at - start < 4:
            if _ZERO <= data[at] <= _NINE:
                value = value * 16 + data[at] - _ZERO
            elif _A <= data[at] | _LOWER_CASE <= _F:
                value = value * 16 + (data[at] | _LOWER_CASE) - _A + 10
            else:
                break
            at += 1
        if at == start:
            if gap != groups:
                return high, low, -1
            break
        if at < end and data[at] == _DOT:
            value, at = _ipv4(data, start, end)
            if value < 0:
                return high, low, -1
            high, low = _shift_in(high, low, value >> 16)
            high, low = _shift_in(high, low, value & 0xFFFF)
            groups += 2
            break
        high, low = _shift_in(high, low, value)
        groups += 1
        if at == end or data[at] != _COLON:
            break
        at += 1
        if at < end and data[at] == _COLON and gap < 0:
            head_high, head_low, high, low = high, low, _NONE, _NONE
            gap, at = groups, at + 1
    if groups != 8 if gap < 0 else groups > 7:
        return high, low, -1
    for _ in range(8 - gap if gap > 0 else 0):
        head_high, head_low = _shift_in(head_high, head_low, 0)
    if at + 1 < end and data[at] == _PERCENT:  # a zone names an interface, not another address
        while at < end and data[at] != _SLASH:
            at += 1
    return head_high | high, head_low | low, at


@inline
def _is_port(data: Bytes, at: int, end: int) -> bool:
    port = 0 if 2 <= end - at <= 6 and data[at] == _COLON else 1 << 16
    for byte in data[at + 1 : min(end, at + 6)]:
        port = port * 10 + byte - _ZERO if _ZERO <= byte <= _NINE else 1 << 16
    return port < 1 << 16


@inline
def _inside_brackets(data: Bytes, start: int, end: int) -> tuple[int, int]:
    close = start
    while close < end and data[close] != _CLOSE:
        close += 1
    is_whole = close == end - 1 or (close < end and _is_port(data, close + 1, end))
    return (start + 1, close) if is_whole else (start, end)


@inline
def _low_bits(count: int) -> np.uint64:
    return _ALL if count >= 64 else (_ONE << np.uint64(max(count, 0))) - _ONE


@inline
def _place(high: np.uint64, low: np.uint64, is_ipv4: bool) -> np.uint64:
    """The low word of an address's point."""
    if is_ipv4:
        return low - _MAPPED
    if high or low >= _MAPPED + IPV4_POINTS:
        return low
    return min(low, _MAPPED - _ONE) + IPV4_POINTS


@kernel
def _parse(offsets: Longs, data: Bytes, ports: bool, points: OutWords, host_bits: OutInts) -> None:
    for i in range(len(host_bits)):
        start, end = offsets[i], offsets[i + 1]
        if ports and start < end and data[start] == _OPEN:
            start, end = _inside_brackets(data, start, end)
        address, at = _ipv4(data, start, end)
        high, low, width = _NONE, _MAPPED | np.uint64(address), 32
        if address < 0:
            high, low, at = _ipv6(data, start, end)
            width = 128
        elif ports and _is_port(data, at, end):
            end = at
        prefix = width
        if 0 <= at < end - 1 and end - at <= 4 and data[at] == _SLASH:
            prefix, at = 0, at + 1
            while at < end and _ZERO <= data[at] <= _NINE:
                prefix = prefix * 10 + data[at] - _ZERO
                at += 1
        free = width - prefix if at == end and prefix <= width else -1
        is_ipv4 = not high and low & ~_low_bits(32) == _MAPPED and free <= 32
        high_free, low_free = _low_bits(free - 64), _low_bits(free)
        host_bits[i] = free
        points[4 * i] = high & ~high_free
        points[4 * i + 1] = _place(high & ~high_free, low & ~low_free, is_ipv4)
        points[4 * i + 2] = high | high_free
        points[4 * i + 3] = _place(high | high_free, low | low_free, is_ipv4)
