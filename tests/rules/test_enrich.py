import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from rules.services.usage import records_by_day, tally
from tests.support.site import refused, rule

LINES = "application/x-ndjson"


@pytest.fixture
def enrich(site):
    prices = site.lookup("k,v,ok\n200,1.5,true\n9007199254740993,2,false\n")
    pipeline = site.pipeline(rule(prices) | {"output": []})
    return lambda *request: site.send("POST", f"pipelines/{pipeline['id']}/enrich/", *request)


def test_numbers_keep_every_digit_and_outputs_take_their_columns_type(enrich):
    sent = b'[{"in":9007199254740993,"price":12.50},{"in":9007199254740992},{"in":null},{}]'
    assert enrich(sent) == sent.replace(b"12.50", b'12.50,"v":2,"ok":false')


def test_an_array_is_looked_up_element_by_element(enrich):
    assert json.loads(enrich(b'{"in":[200,404]}'))["v"] == [1.5, None]


def test_json_lines_come_back_as_json_lines(enrich):
    assert enrich(b'{"in":200}\n{"in":1}\n', LINES) == b'{"in":200,"v":1.5,"ok":true}\n{"in":1}\n'


def test_bad_json_is_refused_with_its_place(enrich):
    refused(lambda: enrich(b'{"in":1}\n{"in":}\n', LINES), "line 2")
    refused(lambda: enrich(b'{"in": 1,, }'), "line 1")
    refused(lambda: enrich(b"[1]"), "object")
    refused(lambda: enrich(b""))


def test_a_request_past_a_limit_is_refused_by_name(enrich, settings):
    refused(lambda: enrich(b'{"a":' * 70 + b"1" + b"}" * 70), "64 levels")
    settings.MAX_EVENTS_BYTES = 1024
    refused(lambda: enrich(json.dumps([{"in": 200}] * 100).encode()), "limit of 1 KB")


def test_events_are_counted_for_the_chart_with_no_write_of_their_own(enrich, scope):
    enrich(b"{}")
    with CaptureQueriesContext(connection) as queries:
        enrich(b'[{"in":200},{"in":1}]')
    assert [query["sql"] for query in queries if "SELECT" not in query["sql"][:20]] == []
    tally.flush()
    assert records_by_day(today := timezone.localdate()) == {today: 3}


def test_a_viewer_may_enrich_but_another_tenant_may_not(site, cast):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n")))
    assert site.as_user(cast.viewer).enrich(pipeline, {"in": "a"})["out"] == "b"
    refused(lambda: site.as_user(cast.outsider).enrich(pipeline, {"in": "a"}), status=(404,))


def test_every_process_serves_whole_versions_and_the_newest_at_once(live):
    site, stop = live.site, Event()
    lookup = site.lookup("k,v\na,1\nb,1\n")
    pipeline = site.pipeline(rule(lookup))

    def outs(_=None):
        return {event["out"] for event in site.enrich(pipeline, [{"in": "a"}, {"in": "b"}])}

    def keep_asking():
        while not stop.wait(0.005):
            assert len(outs()) == 1

    with ThreadPoolExecutor(5) as threads:
        asking = threads.submit(keep_asking)
        try:
            for number in (2, 3):
                site.version(lookup, f"k,v\na,{number}\nb,{number}\n")
                assert set().union(*threads.map(outs, range(12))) == {number}
            pinned = pipeline | {"rules": [rule(lookup) | {"version": 1}]}
            site.post(f"pipelines/{pipeline['id']}/", pinned, "PUT")
            assert set().union(*threads.map(outs, range(12))) == {1}
        finally:
            stop.set()
        asking.result()


def test_a_real_server_reads_chunked_bodies_and_answers_an_oversized_one(live):
    path = f"pipelines/{live.site.pipeline()['id']}/enrich/"
    assert (
        live.site.send("POST", path, iter([b'{"a":1}\n{"a"', b":2}\n"]), LINES)
        == b'{"a":1}\n{"a":2}\n'
    )
    refused(lambda: live.site.send("POST", path, b" " * (40 << 20)), "32 MB")
