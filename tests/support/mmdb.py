"""Writing MaxMind databases, for tests and benchmarks."""

import struct
from array import array
from ipaddress import ip_network

import numpy as np

_EMPTY = 0  # no node points at the root. A record is the complement of its offset.


def _head(kind, size):
    for base, code, width in ((65821, 31, 3), (285, 30, 2), (29, 29, 1), (0, size, 0)):
        if size >= base:
            first = bytes([kind << 5 | code]) if kind < 8 else bytes([code, kind - 7])
            return first + ((size - base).to_bytes(width) if width else b"")
    raise ValueError(size)


class Unsigned(int):
    """Of one of the widths that the description of a database must have."""

    def __new__(cls, value, kind):
        made = super().__new__(cls, value)
        made.kind = kind
        return made


def encoded(value):
    match value:
        case bool():
            return _head(14, int(value))
        case int() if value < 0:
            return _head(8, 4) + struct.pack(">i", value)
        case int():
            data = value.to_bytes((value.bit_length() + 7) // 8)
            return _head(getattr(value, "kind", 6 if len(data) <= 4 else 10), len(data)) + data
        case float():
            return _head(3, 8) + struct.pack(">d", value)
        case str():
            return _head(2, len(data := value.encode())) + data
        case bytes():
            return _head(4, len(value)) + value
        case list():
            return _head(11, len(value)) + b"".join(map(encoded, value))
    return _head(7, len(value)) + b"".join(encoded(k) + encoded(v) for k, v in value.items())


class Database:
    def __init__(self, ip_version=6, record_bits=28, padding=0):
        """`padding` moves the records, so that pointers to them need their top bits."""
        self.ip_version, self.record_bits = ip_version, record_bits
        self.children, self.data = array("q", [_EMPTY, _EMPTY]), bytearray(padding)

    def record(self, value):
        self.data += (data := encoded(value))
        return ~(len(self.data) - len(data))

    def node(self, left=_EMPTY, right=_EMPTY):
        self.children.extend([left, right])
        return len(self.children) // 2 - 1

    def slot(self, network):
        """Where in `children` the network's pointer goes. Networks must not overlap."""
        parsed, width = ip_network(network), 128 if self.ip_version == 6 else 32
        bits = f"{int(parsed.network_address):0{width}b}"
        *way, last = map(int, bits[: width - parsed.max_prefixlen + parsed.prefixlen])
        node = 0
        for bit in way:
            if self.children[2 * node + bit] == _EMPTY:
                self.children[2 * node + bit] = self.node()
            node = self.children[2 * node + bit]
        return 2 * node + last

    def content(self, languages=("en", "de")):
        if self.ip_version == 6 and (ipv4 := self.children[self.slot("::/96")]):
            for alias in ("::ffff:0:0/96", "2002::/16"):
                self.children[self.slot(alias)] = ipv4
        nodes, given = len(self.children) // 2, np.array(self.children)
        values = np.where(given > 0, given, np.where(given < 0, nodes + 16 + ~given, nodes))
        tree = values.astype(">u4").view(np.uint8).reshape(-1, 8)
        if self.record_bits == 28:
            tree[:, 4] |= tree[:, 0] << 4
        kept = {24: [1, 2, 3, 5, 6, 7], 28: list(range(1, 8)), 32: list(range(8))}[self.record_bits]
        about = {
            "binary_format_major_version": Unsigned(2, 5),
            "binary_format_minor_version": Unsigned(0, 5),
            "build_epoch": Unsigned(1_700_000_000, 9),
            "database_type": "Test-City",
            "description": {"en": "Made up"},
            "ip_version": Unsigned(self.ip_version, 5),
            "languages": list(languages),
            "node_count": nodes,
            "record_size": Unsigned(self.record_bits, 5),
        }
        marker = b"\xab\xcd\xefMaxMind.com"
        return b"".join([tree[:, kept].tobytes(), bytes(16), self.data, marker, encoded(about)])


def mmdb(records, **options):
    """From each network's record."""
    database, stored = Database(**options), {}
    for network, record in records.items():
        if (key := repr(record)) not in stored:
            stored[key] = database.record(record)
        database.children[database.slot(network)] = stored[key]
    return database.content()
