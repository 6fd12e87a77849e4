import gzip
import io
import random
from ipaddress import ip_network

import maxminddb
import pytest

from lookupsite.engine.formats.mmdb import reader
from lookupsite.errors import Refusal
from tests.support.engine import read, tarred, zipped
from tests.support.mmdb import Database, mmdb
from tests.support.site import refused, rule

CHILE = {"iso_code": "CL", "names": {"en": "Chile", "de": "Chile (de)"}}
RECORDS = {
    "192.0.2.0/25": {"country": CHILE, "subdivisions": [{"iso_code": "AP"}, {"iso_code": "01"}]},
    "192.0.2.255/32": {"location": {"latitude": -18.5}, "is_proxy": True},
    "2001:db8::/32": {"country": CHILE, "subdivisions": [{"iso_code": "TA"}]},
}
CITY = mmdb(RECORDS)


def rows(content, name="file", **options):
    names, *found = read(content, name, key=["network"], **options)
    return [{k: v for k, v in zip(names, row, strict=False) if v} for row in found]


@pytest.mark.parametrize(
    "content",
    [
        CITY,
        gzip.compress(CITY),
        zipped({"city.mmdb": CITY}),
        tarred({"City_1/COPYRIGHT.txt": "c", "City_1/City.mmdb": CITY, "LICENSE.txt": "l"}, "gz"),
        tarred({"City.mmdb": CITY}),
    ],
    ids=["bare", "gzip", "zip", "tar.gz", "tar"],
)
def test_each_network_is_a_row_of_dotted_paths(content):
    chile = {"country.iso_code": "CL", "country.names.en": "Chile"}
    parts = {"subdivisions.0.iso_code": "AP", "subdivisions.1.iso_code": "01"}
    assert rows(content) == [
        {"network": "192.0.2.0/25", **chile, **parts},
        {"network": "192.0.2.255/32", "location.latitude": "-18.5", "is_proxy": "true"},
        {"network": "2001:db8::/32", **chile, "subdivisions.0.iso_code": "TA"},
    ]


def test_the_language_is_an_option():
    assert rows(CITY, language="DE")[0]["country.names.de"] == "Chile (de)"
    with pytest.raises(Refusal, match="one of en, de"):
        rows(CITY, language="xx")


def test_a_language_that_only_the_records_have_is_found():
    names = {"10.0.0.0/8": {"city": {"names": {"en": "London", "fr": "Londres"}}}}
    assert rows(mmdb(names), language="fr")[0]["city.names.fr"] == "Londres"


def test_odd_records_are_kept():
    odd = {"10.0.0.0/8": "word", "11.0.0.0/8": {"network": "n", "id": 2**100, "raw": b"\1\xff"}}
    assert rows(mmdb(odd, ip_version=4)) == [
        {"network": "10.0.0.0/8", "value": "word"},
        {"network": "11.0.0.0/8", "network_2": "n", "id": str(2**100), "raw": "01ff"},
    ]


@pytest.mark.parametrize(
    ("ip_version", "record_bits", "padding"), [(4, 24, 0), (6, 28, 1 << 24), (6, 32, 0)]
)
def test_every_network_answers_as_maxminddb_does(
    site, monkeypatch, ip_version, record_bits, padding
):
    monkeypatch.setattr(reader, "BLOCK_ROWS", 64)
    monkeypatch.setattr(reader, "_KEPT_BYTES", 5000)
    chance, networks = random.Random(record_bits), []
    for block in chance.sample(range(1 << 16), 300):
        version_6 = ip_version == 6 and block % 2
        start = (0x2A00 << 16 | block) << 96 if version_6 else block << 16
        prefix = chance.randint(32, 128) if version_6 else chance.randint(16, 32)
        networks.append(ip_network((start | chance.getrandbits(16), prefix), strict=False))
    records = {str(each): {"v": f"r{chance.randrange(99)}"} for each in networks}
    records[str(max(networks, key=lambda each: int(each[0])))]["late"] = 1
    content = mmdb(records, ip_version=ip_version, record_bits=record_bits, padding=padding)
    theirs = maxminddb.open_database(io.BytesIO(content), maxminddb.MODE_FD)
    lookup = site.lookup(content, "network")
    assert {row["network"] for row in site.current(lookup)} == set(records)
    assert "late" in site.current(lookup)[0]
    edges = [str(at) for each in networks for at in (each[0] - 1, each[0], each[-1], each[-1] + 1)]
    expected = {edge: (theirs.get(edge) or {}).get("v") for edge in edges}
    site.gives(rule(lookup, None, column="network"), expected)


def test_a_later_database_may_lack_a_rare_subdivision_but_not_a_whole_field(site):
    lookup = site.lookup(CITY, "network", language="de")
    fewer = RECORDS | {"192.0.2.0/25": RECORDS["2001:db8::/32"]}
    assert site.version(lookup, mmdb(fewer))["status"] == "active"
    assert site.current(lookup)[0]["country.names.de"] == "Chile (de)"
    refused(lambda: site.version(lookup, mmdb({"10.0.0.0/8": {"country": CHILE}})), "latitude")


def test_a_damaged_database_is_refused():
    circle = Database(ip_version=4)
    node = circle.children[0] = circle.node()
    circle.children[2 * node] = circle.children[2 * node + 1] = node
    astray = Database(ip_version=4)
    astray.children[astray.slot("10.0.0.0/8")] = ~5000
    for content in (CITY[:-150], CITY[:400], CITY[400:], circle.content(), astray.content()):
        with pytest.raises(Refusal, match="MaxMind database is cut off or damaged"):
            rows(content)


def test_it_is_not_a_file_to_enrich():
    with pytest.raises(Refusal, match="only be a lookup"):
        read(CITY)
