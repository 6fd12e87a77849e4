"""Events as log shippers send them, and what is counted of them."""

import gzip
import json

import pyarrow as pa
import pytest

from rules.services.usage import tally
from tests.support.site import rule

JSON, LINES = "application/json", "application/x-ndjson"
A, B = b'{"in":"a","s":"}{"}', b'{"date":1767225600.5,\n"in":"b"}'
PACKERS = {
    "identity": bytes,
    "gzip": gzip.compress,
    "zstd": lambda body: pa.compress(body, "zstd", asbytes=True),
}


@pytest.fixture
def pipeline(site):
    return site.pipeline(rule(site.lookup("k,v\na,A\n"), default="none"))


@pytest.fixture
def send(site, pipeline):
    def post(body, content_type=JSON, encoding=""):
        headers = {"Authorization": f"Bearer {site.token}", "Content-Encoding": encoding}
        path = f"/api/v1/pipelines/{pipeline['id']}/enrich/"
        return site.client.generic("POST", path, body, content_type, headers=headers)

    return post


@pytest.mark.parametrize("encoding", PACKERS)
def test_each_shape_is_taken_packed_or_plain(send, encoding):
    pack, flat = PACKERS[encoding], B.replace(b"\n", b"")
    assert [e["out"] for e in send(pack(b"[%b,%b]" % (A, B)), JSON, encoding).json()] == [
        "A",
        "none",
    ]
    assert send(pack(A), JSON, encoding).json() == {"in": "a", "s": "}{", "out": "A"}
    for body in (A + B, A + b"\r\n" + flat + b"\n", b"\xef\xbb\xbf " + A + b" " + B):
        for content_type in (JSON, LINES):
            answer = send(pack(body), content_type, encoding)
            assert answer["Content-Type"] == LINES
            assert [json.loads(e)["out"] for e in answer.text.splitlines()] == ["A", "none"]


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_the_limit_counts_unpacked_bytes_and_damage_is_refused(send, settings, encoding):
    settings.MAX_EVENTS_BYTES, pack = 1 << 20, PACKERS[encoding]
    assert len(send(pack(A) + pack(A), JSON, encoding).text.splitlines()) == 2
    assert "1 MB" in send(pack(A + b" " * (1 << 20)), JSON, encoding).json()["error"]
    for body in (pack(A * 99)[:-5], A):
        assert f"not whole {encoding}" in send(body, JSON, encoding).json()["error"]


@pytest.mark.parametrize(
    ("body", "content_type", "encoding", "words"),
    [
        (
            b"\n\x12\n\x04host",
            "application/x-protobuf",
            "",
            "protobuf body cannot be read. Send JSON",
        ),
        (b"\n\x12\n\x04host", JSON, "", "Send JSON"),
        (b"\x81\xa2in\xa1a", JSON, "", "Send JSON"),
        (gzip.compress(A, mtime=0), JSON, "", "add Content-Encoding"),
        (A, JSON, "br", "Send gzip, zstd or plain"),
        (A + A + A[:-1], JSON, "", "Line 3"),
        (A + A + b"7", JSON, "", "Line 3"),
    ],
)
def test_a_body_that_cannot_be_read_says_what_to_send(send, body, content_type, encoding, words):
    answer = send(body, content_type, encoding)
    assert answer.status_code == 400
    assert words in answer.json()["error"]


def test_usage_counts_each_rules_matches(site, send, pipeline, pages, cast):
    send(A)
    send(A + B)
    tally.flush()
    site.run(pipeline, "in\na\n")
    usage = site.get(f"pipelines/{pipeline['id']}/usage/")
    assert (usage["records"], usage["rules"]) == (4, [{"name": "r", "matched": 3, "unmatched": 1}])
    assert "75%" in pages(cast.viewer).get(pages.url("rules:usage", pipeline["id"])).text
