import io

import pytest
import urllib3
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.validation import validate_schema

from tests.support.routes import every_route
from tests.support.site import refused

TABLE = "k,v\na,1\n"


def test_the_schema_is_valid_and_whole_with_no_warnings(db, capsys):
    GENERATOR_STATS.reset()
    schema = SchemaGenerator().get_schema(public=True)
    assert capsys.readouterr().err == ""
    validate_schema(schema)
    assert len(schema["paths"]) == sum(route.is_api for route in every_route())


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "code"),
    [
        ("GET", "nowhere/", b"", 404, "not_found"),
        ("GET", "lookups/unknown/", b"", 404, "not_found"),
        ("GET", "lookups/?page=9", b"", 404, "not_found"),
        ("GET", "lookups/a%00/", b"", 400, "invalid"),
        ("PUT", "uploads/", b"{}", 405, "method_not_allowed"),
        ("POST", "uploads/", b"{", 400, "parse_error"),
        ("POST", "uploads/", b"[]", 400, "invalid"),
        pytest.param("POST", "uploads/", b"[" * 100_000, 400, "limit", id="deep"),
        pytest.param("POST", "uploads/", b" " * (33 << 20), 400, "limit", id="large"),
        ("POST", "invitations/", b"{}", 403, "permission_denied"),
    ],
)
def test_every_error_has_one_shape(site, method, path, body, status, code):
    answer = site.request(method, path, body)
    assert (answer.status, answer.json()["code"]) == (status, code)
    assert isinstance(answer.json()["error"], str)


def test_a_bad_field_is_named_for_people_and_for_programs(site):
    answer = site.request("POST", "uploads/", b'{"name": "a", "size": -1}').json()
    assert (answer["error"].split(":")[0], list(answer["fields"])) == ("size", ["size"])


@pytest.mark.parametrize("kind", ["application/x-www-form-urlencoded", "text/plain;charset=UTF-8"])
def test_json_is_read_as_json_under_the_type_that_curl_or_fetch_gives_it(site, kind):
    lookup = f"lookups/{site.lookup(TABLE)['id']}/"
    site.send("PATCH", lookup, b'{"name": "Renamed"}', kind)
    assert site.get(lookup)["name"] == "Renamed"


def test_a_file_is_given_to_a_client_that_accepts_only_its_type(site):
    headers = {"Authorization": f"Bearer {site.token}", "Accept": "text/csv"}
    original = f"/api/v1/lookups/{site.lookup(TABLE)['id']}/versions/1/original/"
    assert site.client.get(original, headers=headers).getvalue() == TABLE.encode()


def test_a_wrong_choice_is_answered_with_the_right_ones(site):
    pipeline = site.pipeline()["id"]
    refused(lambda: site.upload("runs/", TABLE, pipeline=pipeline, format="excel"), "“xlsx”")
    refused(lambda: site.get("runs/", status="finished"), "“done”")


def test_a_misspelt_field_or_a_second_file_is_not_passed_over(site):
    lookup = site.lookup(TABLE)
    refused(lambda: site.version(lookup, TABLE, Hold="true"), "“hold”")
    form = urllib3.encode_multipart_formdata([("file", (name, TABLE)) for name in ("a", "b")])
    refused(lambda: site.send("POST", "lookups/template/", *form), "one file")


@pytest.mark.parametrize("path", ["/sign-in/", "/api/v1/runs/"])
def test_an_unknown_host_name_is_answered_with_the_setting(db, client, path):
    answer = client.get(path, headers={"Host": "elsewhere"})
    assert (answer.status_code, "LOOKUPSITE_URL" in answer.text) == (400, True)


def test_a_form_in_a_page_takes_no_large_file(db, client, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 1000
    answer = client.post("/sign-in/", {"file": io.BytesIO(bytes(2000))})
    assert (answer.status_code, "size limit" in answer.text) == (400, True)
