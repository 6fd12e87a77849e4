"""A GeoIP database beside `maxminddb`, domains beside exact keys, and events forwarded."""

import json
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

import maxminddb

from benchmarks import events
from benchmarks.harness import GB, Bench, peak_memory, report, report_race, timed, upload
from lookupsite import engine
from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.column import encode_repeats
from lookupsite.engine.formats.blocks import ColumnBlock
from tests.support.mmdb import Database
from tests.support.remote import Remote
from tests.support.site import records, table

NETWORKS, PLACES, DOMAINS, INPUTS = 3_000_000, 300_000, 1_000_000, 1_000_000
BATCH, BATCHES, SENDERS, BLOCK_ROWS = 5_000, 200, 3, 1 << 16
LANGUAGES = ("de", "en", "es", "fr", "ja", "pt-BR", "ru", "zh-CN")
COUNTRY = "country.iso_code"


def measure(bench: Bench) -> None:
    for case in (mmdb, domain, ingest):
        if bench.wants(case.__name__):
            case(bench)


def mmdb(bench: Bench) -> None:
    networks, chance = int(NETWORKS * bench.scale), random.Random(bench.seed)
    path = bench.generated("city.mmdb", partial(_write_database, networks, bench))
    span = networks * 5 // 4 << 8  # a fifth of the addresses are in no network
    inputs = [str(IPv4Address((64 << 24) + chance.randrange(span))) for _ in range(_inputs(bench))]
    rule = _rule("cidr", "network", COUNTRY)
    with bench.site() as (server, site):
        sent = upload(site, path)
        with peak_memory(server) as peak:
            start, site.patience = time.perf_counter(), 1800
            lookup = site.post("lookups/", {"name": "t", "key": ["network"], "upload": sent})
            assert site.wait(f"lookups/{lookup['id']}/versions/1/")["rows"] == networks
            seconds = time.perf_counter() - start
            run = site.run(site.pipeline(rule), table([["in"], *zip(inputs[:10_000])]))
        report(
            f"import an MMDB of {networks:,} networks", f"{seconds:.1f} s, {peak[0] / GB:.2f} GB"
        )

    with maxminddb.open_database(path, maxminddb.MODE_MMAP_EXT) as reader:

        def theirs() -> list[str]:
            return [
                found["country"]["iso_code"] if found else "" for found in map(reader.get, inputs)
            ]

        built = engine.from_file(engine.Source.at(path), engine.ImportSpec(key=["network"])).table
        ours, expected = _looking_up(built, rule, inputs), theirs()
        assert _outs(ours()) == expected
        assert [row["out"] for row in records(run["content"])] == expected[:10_000]
        times = bench.in_turn({"ours": partial(timed, ours), "maxminddb": partial(timed, theirs)})
    report_race(f"{len(inputs):,} addresses to countries, one thread", times)


def domain(bench: Bench) -> None:
    """Half of the inputs match. For `domain`, each is a host under its cell."""
    size, chance = int(DOMAINS * bench.scale), random.Random(bench.seed)
    names = [
        f"{chance.getrandbits(44):x}{n}.{chance.choice(('com', 'net'))}" for n in range(2 * size)
    ]
    cells = table([("k", "v"), *((name, f"t{n % 9}") for n, name in enumerate(names[:size]))])
    path = bench.generated("domains.csv", lambda path: path.write_text(cells))
    built = engine.from_file(engine.Source.at(path), engine.ImportSpec(key=["k"])).table
    chosen = [chance.randrange(2 * size) for _ in range(_inputs(bench))]
    contenders = {
        op: _looking_up(built, _rule(op, "k", "v"), [under + names[n] for n in chosen])
        for op, under in (("domain", "www."), ("exact", ""))
    }
    for each in contenders.values():
        assert _outs(each()) == [f"t{n % 9}" if n < size else "" for n in chosen]
    times = bench.in_turn({op: partial(timed, each) for op, each in contenders.items()})
    report_race(f"{len(chosen):,} hosts in {size:,} domains, one thread", times)


def ingest(bench: Bench) -> None:
    hosts, ranges = int(events.HOSTS * bench.scale), int(events.RANGES * bench.scale)
    chance, receiver = random.Random(bench.seed), Remote()
    pairs = [events.event_of(chance, hosts, ranges) for _ in range(4 * BATCH)]
    lines = [json.dumps(event).encode() + b"\n" for event, _ in pairs]
    bodies = [b"".join(lines[start : start + BATCH]) for start in range(0, len(lines), BATCH)]
    batches = max(int(BATCHES * bench.scale), 20)
    with bench.site() as (server, site):
        url = receiver.serve("/in", b"")
        server.command("grant", "bench", url, "--write", check=True)
        path = f"pipelines/{events.load_pipeline(site, hosts, ranges)['id']}/"
        site.post(f"{path}destination/", {"url": url}, "PUT")
        site.http.connection_pool_kw["maxsize"] = SENDERS
        site.http.clear()
        send = partial(site.send, "POST", f"{path}ingest/", content_type="application/x-ndjson")
        for body in bodies:
            send(body)
        arrived = [json.loads(line) for seen in receiver.seen for line in seen.body.splitlines()]
        assert arrived == [event | added for event, added in pairs]

        def flood() -> float:
            receiver.seen.clear()
            with ThreadPoolExecutor(SENDERS) as senders:
                seconds = timed(lambda: list(senders.map(send, (bodies * batches)[:batches])))
            assert sum(seen.body.count(b"\n") for seen in receiver.seen) == batches * BATCH
            return seconds

        flood()  # warms every process
        seconds = bench.in_turn({"ours": flood})["ours"]
    receiver.close()
    label = f"ingest: three rules, {BATCH:,} events a request, {SENDERS} senders"
    report(label, f"{batches * BATCH / seconds:,.0f} events a second")


def _inputs(bench: Bench) -> int:
    return int(INPUTS * bench.scale)


def _rule(op: str, column: str, output: str) -> dict[str, Any]:
    match = {"field": "in", "column": column, "op": op}
    return {
        "name": "r",
        "lookup": "t",
        "match": [match],
        "output": [{"field": "out", "column": output}],
    }


def _looking_up(built: Any, rule: dict[str, Any], inputs: list[str]) -> Callable[[], list[Any]]:
    """From a column of text to a column of text, in blocks, with the index built already."""
    document = engine.parse_document({"name": "p", "rules": [rule]})
    plan = engine.compile_plan(document, lambda _: engine.VersionTable("t", 1, built))
    blocks = [arrays.texts(inputs[n : n + BLOCK_ROWS]) for n in range(0, len(inputs), BLOCK_ROWS)]

    def look_up(cells: Any) -> Any:
        column = encode_repeats(cells)
        block = ColumnBlock({"in": column}, column.codes)
        return engine.enrich_block(plan, block).changes.written["out"].cells()

    return lambda: list(map(look_up, blocks))


def _outs(columns: list[Any]) -> list[str]:
    return [cell for column in columns for cell in column.to_pylist()]


def _write_database(networks: int, bench: Bench, path: Path) -> None:
    """A /24 for each network, from 64.0.0.0 on, with records shaped like GeoLite2 City's."""
    chance, database = random.Random(bench.seed), Database()

    def area(kind: str, number: int, **more: str) -> dict[str, Any]:
        names = {language: f"{kind} {number} {language}" for language in LANGUAGES}
        return {"geoname_id": number, **more, "names": names}

    def place(number: int) -> dict[str, Any]:
        country = area("Country", number % 250, iso_code=f"C{number % 250}")
        return {
            "city": area("City", number),
            "continent": area("Continent", number % 7, code=f"K{number % 7}"),
            "country": country,
            "location": {
                "accuracy_radius": 20,
                "latitude": round(chance.uniform(-90, 90), 4),
                "longitude": round(chance.uniform(-180, 180), 4),
                "time_zone": f"Zone/{number % 400}",
            },
            "postal": {"code": f"P{number}"},
            "registered_country": country,
            "subdivisions": [area("Region", number % 4000, iso_code=f"R{number % 99}")],
        }

    database.record_bits = 32  # the records share nothing, so they need more than 28
    places = [database.record(place(number)) for number in range(int(PLACES * bench.scale))]
    level = chance.choices(places, k=networks)
    for _ in range(22):
        level = [database.node(*level[at : at + 2]) for at in range(0, len(level), 2)]
    database.children[database.slot("64.0.0.0/2")] = level[0]
    path.write_bytes(database.content(LANGUAGES))
