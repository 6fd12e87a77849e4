import json

import pytest
from django.db import connection

from lookupsite.files.models import UrlGrant
from rules.services.usage import tally
from tests.support.processes import eventually
from tests.support.remote import answer, grant, hang, hang_up, redirect, trickle
from tests.support.site import refused, rule

SECRET = {"Authorization": "Splunk s3cret"}
EVENTS = b'[{"in":"a","n":1.50},\n {"in":\n"b"}, {"in":"drop"}]'
DROP = {"name": "d", "type": "drop", "when": {"field": "in", "op": "equals", "value": "drop"}}


@pytest.fixture
def pipeline(site, remote):
    made = site.pipeline(DROP, rule(site.lookup("k,v\na,A\n")))
    made["path"] = f"pipelines/{made['id']}/"
    aim(site, made, url=remote.serve("/in/events", b"ok"), headers=SECRET)
    return made


def aim(site, pipeline, **destination):
    return site.post(f"{pipeline['path']}destination/", destination, "PUT")


def ingest(site, pipeline, body=EVENTS):
    return site.request("POST", f"{pipeline['path']}ingest/", body)


@pytest.mark.parametrize(
    ("format_", "content_type", "body"),
    [
        ("jsonl", "application/x-ndjson", "%s\n%s\n"),
        ("json", "application/json", "[%s,%s]"),
        ("hec", "application/json", '{"event":%s}\n{"event":%s}\n'),
    ],
)
def test_enriched_events_arrive_in_the_format(site, remote, pipeline, format_, content_type, body):
    aim(site, pipeline, url=f"{remote.url}/in/events", format=format_)
    assert ingest(site, pipeline).json() == {"received": 3, "forwarded": 2}
    [seen] = remote.seen
    other = site.send("POST", f"{pipeline['path']}enrich/", b'{"in":"b"}')
    events = '{"in":"a","n":1.50,"out":"A"}', other.decode()
    assert seen.body.replace(b" ", b"").decode() == body % events
    assert seen.headers["Content-Type"] == content_type
    assert seen.headers["Authorization"] == "Splunk s3cret"


def test_lone_events_share_a_connection_and_dropped_ones_are_not_sent(site, remote, pipeline):
    for body in (b'{"in":"a"}', b'{"in":"drop"}', b"[]", b'{"in":"a"}{"in":"a"}'):
        assert ingest(site, pipeline, body).status == 200
    assert [each.body.count(b"\n") for each in remote.seen] == [1, 2]
    assert len({each.client_port for each in remote.seen}) == 1


@pytest.mark.parametrize(
    ("respond", "status", "words", "wait"),
    [
        (answer(b"full", 503), 503, "full", "5"),
        (answer(status=429, Retry_After=42), 503, "429", "42"),
        (answer(status=500), 503, "500", "5"),
        (hang, 503, "limit of 0.3 seconds", "5"),
        (trickle(b"HTTP/1.1 200 OK\r\nX: "), 503, "limit of 0.3 seconds", "5"),
        (hang_up, 503, "closed the connection", "5"),
        (answer(b"Invalid token s3cret", 403), 502, "403 Forbidden: Invalid token [hidden]", None),
        (redirect("/in/other"), 502, "redirect", None),
        (redirect("/feeds/read-only", 307), 502, "not granted", None),
    ],
)
def test_the_sender_learns_whether_to_try_again(
    site, remote, pipeline, settings, respond, status, words, wait
):
    settings.FORWARD_SECONDS = 0.3 if "seconds" in words else 30
    remote.serve("/in/events", respond)
    answered = ingest(site, pipeline)
    assert (answered.status, answered.headers.get("Retry-After")) == (status, wait)
    assert words in answered.json()["error"]
    assert len(eventually(lambda: remote.seen)) == 1
    assert not tally.drain()  # they are counted when they are sent again


def test_events_that_were_accepted_are_not_asked_for_again(site, remote, pipeline):
    remote.serve("/in/events", answer(b"o", Content_Length=2))
    assert ingest(site, pipeline).status == 200


def test_a_destination_that_is_away_unset_or_no_longer_granted(site, remote, pipeline):
    remote.close()
    assert ingest(site, pipeline).status == 503
    UrlGrant.objects.update(can_write=False)
    assert ingest(site, pipeline).status == 502
    refused(lambda: aim(site, pipeline, url=f"{remote.url}/in/events"), "not granted", "writing")
    site.send("DELETE", f"{pipeline['path']}destination/")
    assert ingest(site, pipeline).json()["code"] == "no_destination"


def test_headers_never_follow_events_to_another_server(site, network, remote, pipeline):
    other = network.server()
    grant(url := other.serve("/in", b""), write=True)
    remote.serve("/in/events", redirect(url, 308))
    assert ingest(site, pipeline).status == 200
    assert aim(site, pipeline, url=url)["header_names"] == []
    assert ingest(site, pipeline).status == 200
    assert [each.body for each in other.seen] == [remote.seen[0].body] * 2
    assert not any("Authorization" in each.headers for each in other.seen)


def test_neither_headers_nor_events_are_in_the_database(site, pipeline):
    ingest(site, pipeline, b'{"in":"private-event"}')
    tally.flush()
    shown = site.get(f"{pipeline['path']}destination/")
    assert shown["header_names"] == ["Authorization"]
    stored = [json.dumps(shown)]
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            stored.append(repr(cursor.fetchall()))
    assert not [text for text in stored if "s3cret" in text or "private-event" in text]


def test_the_page_sets_and_tests_the_destination(site, remote, pipeline, pages, cast):
    editor, panel = pages(cast.editor), pages.url("rules:destination", pipeline["id"])
    dialog = pages.url("rules:edit_destination", pipeline["id"])
    typed = {"url": f"{remote.url}/feeds/", "format": "hec", "headers": "X-Key: typed-secret"}
    turned_down = editor.post(dialog, typed).text
    assert "not granted" in turned_down
    assert "typed-secret" not in turned_down
    editor.post(dialog, typed | {"url": f"{remote.url}/in/events"})
    page = editor.post(panel).text
    assert "accepted the test event" in page
    assert page.count(f"/api/v1/{pipeline['path']}ingest/") == 4
    assert remote.seen[0].headers["X-Key"] == "typed-secret"
    assert "test event" in json.loads(remote.seen[0].body)["event"]["message"]
    remote.serve("/in/events", answer(b"No such index", 400))
    assert "No such index" in editor.post(panel).text
    refused(lambda: site.post(f"{pipeline['path']}destination/test/"), "index", status=[502])
    editor.post(dialog, {"remove": "on"})
    assert "Set a destination" in editor.get(panel).text
