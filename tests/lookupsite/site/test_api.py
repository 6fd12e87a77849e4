import pytest
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.validation import validate_schema

from tests.support.routes import every_route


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
