"""Events over HTTP through three rules, beside a view of the same server that only echoes them."""

import asyncio
import json
import random
import statistics
import tempfile
import time
from ipaddress import IPv4Address
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, report
from tests.support.server import Server
from tests.support.site import Site, table

SERVICES, HOSTS, RANGES, RANGE_SIZE = 1_800, 1_000_000, 500_000, 8_000
TURNS = 20
# Not imported through this package, which sets Django up for the benchmarks' own process.
ECHO_SITE = {
    "PYTHONPATH": str(Path(__file__).with_name("echo_site")),
    "DJANGO_SETTINGS_MODULE": "echo_settings",
}
# The name, the label, events in a request, clients at once, and requests in a turn.
CASES = [
    ("event", "One event, three rules, 8 clients", 1, 8, 200),
    ("batch", "5,000 events a request", 5_000, 1, 4),
]
RULES = [
    {
        "name": "Tower",
        "lookup": "services",
        "when": {"field": "kind", "op": "equals", "value": "web"},
        "match": [{"field": "service", "column": "service"}],
    },
    {"name": "Owner", "lookup": "hosts", "match": [{"field": "host", "column": "host"}]},
    {
        "name": "Country",
        "lookup": "ranges",
        "match": [{"field": "client.ip", "column": "ip_start"}],
        "output": [{"field": "country", "column": "country", "default": "Unknown"}],
    },
]


def measure(bench: Bench) -> None:
    hosts, ranges = int(HOSTS * bench.scale), int(RANGES * bench.scale)
    chance = random.Random(bench.seed)
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder, Server(Path(folder)) as server:
        server.env |= ECHO_SITE
        token = server.command("create_token", "bench", "--create-tenant", check=True)
        server.start()
        site = Site(server.address, token.stdout.strip())
        pipeline = load_pipeline(site, hosts, ranges)
        for case, label, size, clients, count in CASES:
            if bench.wants(case):
                pairs = [event_of(chance, hosts, ranges) for _ in range(20_000)]
                events = [event for event, _ in pairs]
                assert site.enrich(pipeline, events) == [event | added for event, added in pairs]
                batches = [events[n : n + size] for n in range(0, len(events), size)]
                bodies = [json.dumps(each if size > 1 else each[0]).encode() for each in batches]
                paths = (
                    f"pipelines/{pipeline['id']}/enrich/",
                    "echo/",
                    f"unpooled/{pipeline['id']}/",
                )
                rounds = [
                    _round(server.port, site.token, paths, bodies, clients, count)
                    for _ in range(bench.repeats + 1)
                ]
                _report(label, rounds[1:])  # the first round warms every process


def load_pipeline(site: Site, hosts: int, ranges: int) -> Any:
    tables = {
        "services": [("service", "tower"), *((f"s{n}", f"t{n % 12}") for n in range(SERVICES))],
        "hosts": [("host", "owner"), *((f"host-{n}", f"o{n % 500}") for n in range(hosts))],
        "ranges": [
            ("ip_start", "ip_end", "country"),
            *((_address(n, 0), _address(n, RANGE_SIZE // 2), f"c{n % 200}") for n in range(ranges)),
        ],
    }
    for name, rows in tables.items():
        site.lookup(table(rows), rows[0][0], name=name)
    return site.pipeline(*RULES)


def _address(block: int, offset: int) -> str:
    return str(IPv4Address(block * RANGE_SIZE + offset))


def event_of(chance: random.Random, hosts: int, ranges: int) -> tuple[Any, dict[str, str]]:
    """An event, and what the rules should add to it."""
    service, host, block, offset = map(chance.randrange, (SERVICES, hosts * 2, ranges, RANGE_SIZE))
    event = {
        "time": f"2026-03-01T12:{chance.randrange(60):02}:{chance.randrange(60):02}Z",
        "kind": chance.choice(["web", "web", "ssh"]),
        "service": f"s{service}",
        "host": f"host-{host}",
        "client": {"ip": _address(block, offset), "port": chance.randrange(1024, 65536)},
        "status": chance.choice([200, 200, 404, 500]),
        "path": f"/orders/{chance.randrange(10**9)}",
    }
    added = {"country": f"c{block % 200}" if offset <= RANGE_SIZE // 2 else "Unknown"}
    added |= {"tower": f"t{service % 12}"} if event["kind"] == "web" else {}
    return event, added | ({"owner": f"o{host % 500}"} if host < hosts else {})


def _round(
    port: int, token: str, paths: tuple[str, ...], bodies: list[bytes], clients: int, count: int
) -> list[list[float]]:
    """The routes take short turns, so that they meet the same noise."""
    seconds: list[list[float]] = [[] for _ in paths]
    for turn in range(TURNS):
        fresh = bodies[turn * count :][:count] or bodies
        for side, path in zip(seconds, paths, strict=True):
            side += asyncio.run(_ask(port, token, path, fresh, clients, count))
    return seconds


async def _ask(
    port: int, token: str, path: str, bodies: list[bytes], clients: int, count: int
) -> list[float]:
    """Each request's seconds. The client is bare, since it shares its cores with the server."""
    head = (
        f"POST /api/v1/{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
        "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"
    ).encode()
    requests, seconds = cycle([head % (len(body), body) for body in bodies]), list[float]()

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=1 << 22)
        while len(seconds) < count:
            start = time.perf_counter()
            writer.write(next(requests))
            answer = await reader.readuntil(b"\r\n\r\n")
            assert answer.startswith(b"HTTP/1.1 200"), answer
            await reader.readexactly(int(answer.split(b"Content-Length: ")[1].split()[0]))
            seconds.append(time.perf_counter() - start)
        writer.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return seconds


def _report(label: str, rounds: list[list[list[float]]]) -> None:
    ours, echo, unpooled = (
        {
            p: 1000 * statistics.median(statistics.quantiles(s, n=100)[p - 1] for s in side)
            for p in (50, 99)
        }
        for side in zip(*rounds, strict=True)
    )
    report(
        label,
        ", ".join(f"p{p} {ours[p]:.1f} ms ({ours[p] / echo[p]:.1f}× the echo)" for p in ours),
        "; ".join(
            f"{name} " + ", ".join(f"p{p} {ms:.1f} ms" for p, ms in times.items())
            for name, times in (("echo", echo), ("without pooling", unpooled))
        ),
    )
