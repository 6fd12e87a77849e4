"""Listing the networks of a database's search tree, many at a time.

`maxminddb` can list them too, but decodes a record for each, and most networks share theirs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from socket import AF_INET, AF_INET6, inet_ntop

import numpy as np

from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.kernels.jit import Bytes, OutBytes, OutLongs, inline, kernel

_IPV4_DEPTH = 96  # IPv4 lies at ::/96 of an IPv6 tree
_MOST_VISITS = 8  # for each node, on average: a damaged tree can lead to the same ones without end


@dataclass(frozen=True)
class Networks:
    addresses: list[str]  # the first of each
    prefixes: list[int]
    records: Array  # equal where the record is the same
    progress: float


@dataclass(frozen=True)
class Tree:
    data: Array
    nodes: int
    record_bits: int
    ip_version: int

    def networks(self, batch: int) -> Iterator[Networks]:
        """In order. Other ways into the IPv4 networks, such as 2002::/16, are left out."""
        if self.record_bits not in (24, 28, 32) or self.ip_version not in (4, 6):
            raise ValueError("it is of an unknown kind")
        if not 0 < self.nodes * self.record_bits // 4 <= len(self.data):
            raise ValueError("its tree is not whole")
        # The walk's state: its stack's height, the visits so far, and (node, depth, bit) entries.
        stack, path = np.zeros(2 + 3 * 132, np.int64), np.zeros(16, np.uint8)
        stack[0], stack[3] = 1, _IPV4_DEPTH if self.ip_version == 4 else 0
        while stack[0]:
            starts, found = np.empty(16 * batch, np.uint8), np.empty(2 * batch, np.int64)
            count = _walk(self.data, self.nodes, self.record_bits, stack, path, starts, found)
            if count < 0:
                raise ValueError("its tree leads in circles")
            if count:
                progress = min(float(stack[1]) / self.nodes, 1)
                yield _spelled(starts[: 16 * count], found[: 2 * count].reshape(-1, 2), progress)


def _spelled(starts: Array, found: Array, progress: float) -> Networks:
    depths, packed = found[:, 0], starts.tobytes()
    is_ipv4 = ~starts.reshape(-1, 16)[:, :12].any(axis=1) & (depths >= _IPV4_DEPTH)
    addresses = [
        inet_ntop(AF_INET, packed[end - 4 : end])
        if short
        else inet_ntop(AF_INET6, packed[end - 16 : end])
        for end, short in zip(range(16, len(packed) + 1, 16), is_ipv4.tolist(), strict=True)
    ]
    return Networks(addresses, (depths - _IPV4_DEPTH * is_ipv4).tolist(), found[:, 1], progress)


@inline
def _child(data: Bytes, record_bits: int, node: int, bit: int) -> int:
    start, size = node * (record_bits // 4), record_bits // 8
    value = 0
    if record_bits == 28:  # the middle byte holds the top four bits of both
        value = (np.int64(data[start + 3]) >> (4 - 4 * bit)) & 15  # type: ignore[assignment]
        start += bit
    for at in range(start + bit * size, start + bit * size + size):
        value = value * 256 + data[at]
    return value


@kernel
def _walk(
    data: Bytes,
    nodes: int,
    record_bits: int,
    stack: OutLongs,
    path: OutBytes,
    starts: OutBytes,
    found: OutLongs,
) -> int:
    """Goes on until `found` is full of depths and records. Gives their number, or -1."""
    ipv4 = 0
    for _ in range(_IPV4_DEPTH):
        ipv4 = _child(data, record_bits, ipv4, 0) if ipv4 < nodes else ipv4
    count = 0
    while stack[0] and 2 * count < len(found):
        stack[0] -= 1
        top = 2 + 3 * stack[0]
        node, depth, bit = stack[top], stack[top + 1], stack[top + 2]
        if depth:
            at, shift = (depth - 1) >> 3, 7 - ((depth - 1) & 7)
            path[at] = ((path[at] >> shift) & 0xFE | bit) << shift
            for later in range(at + 1, 16):
                path[later] = 0
        if node > nodes:
            for at in range(16):
                starts[16 * count + at] = path[at]
            found[2 * count], found[2 * count + 1] = depth, node
            count += 1
        elif node < nodes:
            is_alias = False
            for at in range(12 if node == ipv4 else 0):
                is_alias |= path[at] != 0
            if is_alias:
                continue
            stack[1] += 1
            if depth == 128 or stack[1] > _MOST_VISITS * nodes + 1024:
                return -1
            for side in range(2):
                stack[top + 3 * side] = _child(data, record_bits, node, 1 - side)
                stack[top + 3 * side + 1], stack[top + 3 * side + 2] = depth + 1, 1 - side
            stack[0] += 2
    return count
