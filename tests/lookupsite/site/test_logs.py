"""Django logs the path of a request that fails, and some paths let their holder in."""

import logging

import pytest
from django.test import Client
from django.urls import reverse

from lookupsite.common.logs import JsonFormatter, TextFormatter

SECRET = "s3cret:Key-_1"


def fail(*args, **kwargs):
    raise RuntimeError


@pytest.mark.parametrize("formatter", [TextFormatter, JsonFormatter])
@pytest.mark.parametrize(
    ("route", "arguments"),
    [
        ("invitation", [SECRET]),
        ("sign_in_link", [1, SECRET]),
        ("password_reset_confirm", ["MQ", SECRET]),
        ("upload_part", [SECRET]),
    ],
)
def test_a_secret_link_is_not_logged(db, monkeypatch, caplog, formatter, route, arguments):
    monkeypatch.setattr("django.middleware.csrf.CsrfViewMiddleware.process_view", fail)
    with caplog.at_level(logging.ERROR):
        answer = Client(raise_request_exception=False).get(reverse(route, args=arguments))
    logged = "".join(map(formatter().format, caplog.records))
    assert answer.status_code == 500
    assert "/[hidden]" in logged
    assert "s3cret" not in logged
