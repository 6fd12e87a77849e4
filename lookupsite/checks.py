"""Checks that name a misconfiguration and its fix. `check --deploy` also tries each service."""

import codecs
import secrets
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast
from urllib.parse import urlsplit

from django.conf import settings
from django.core import checks, mail
from django.db import connection


def check_settings(**_: Any) -> list[checks.CheckMessage]:
    return [*_errors(), *_sign_in_errors(), *_warnings()]


def _errors() -> Iterator[checks.Error]:
    site, files = urlsplit(settings.SITE_URL), urlsplit(settings.FILES_URL)
    if site.scheme not in ("http", "https") or not site.hostname or site.path:
        hint = "Give a scheme and a host with no path, such as https://lookups.example.com."
        yield checks.Error("LOOKUPSITE_URL is not a site's address.", hint, id="lookupsite.E001")
    if settings.FILES_URL and (files.scheme != "s3" or not files.netloc):
        hint = "Give s3://bucket or s3://bucket/folder. A server goes in LOOKUPSITE_S3_ENDPOINT."
        yield checks.Error("LOOKUPSITE_FILES_URL is not a bucket.", hint, id="lookupsite.E002")
    if settings.FILES_URL and settings.UPLOAD_PART_BYTES < 5 << 20:
        problem = "LOOKUPSITE_UPLOAD_PART_BYTES is less than S3 takes."
        yield checks.Error(problem, "Give 5MB or more.", id="lookupsite.E005")
    for name in ("WORKERS", "WEB_PROCESSES", "WEB_THREADS", "LEASE_SECONDS", "CHUNK_BYTES"):
        if getattr(settings, name) < 1:
            yield checks.Error(
                f"LOOKUPSITE_{name} is too low.", "Give 1 or more.", id="lookupsite.E006"
            )
    for encoding in settings.ENCODINGS:
        try:
            codecs.lookup(encoding)
        except LookupError:
            problem = f"LOOKUPSITE_ENCODINGS names {encoding}, which is not known."
            yield checks.Error(problem, "Give names such as utf-8,cp1250.", id="lookupsite.E008")


def _sign_in_errors() -> Iterator[checks.Error]:
    if not settings.OIDC_ISSUER:
        if not settings.PASSWORDS:
            problem = "LOOKUPSITE_PASSWORDS is off, and there is no other way to sign in."
            yield checks.Error(problem, "Set LOOKUPSITE_OIDC_ISSUER.", id="lookupsite.E012")
        return
    issuer = urlsplit(settings.OIDC_ISSUER)
    is_local = issuer.scheme == "http" and issuer.hostname in ("127.0.0.1", "localhost", "::1")
    if issuer.scheme != "https" and not is_local:  # its certificate is what vouches for a token
        problem = "LOOKUPSITE_OIDC_ISSUER is not an https address."
        hint = "Give one such as https://accounts.google.com."
        yield checks.Error(problem, hint, id="lookupsite.E013")
    if not settings.OIDC_CLIENT_ID:
        hint = "Register the site with the provider, and give the ID that it issues."
        yield checks.Error("LOOKUPSITE_OIDC_CLIENT_ID is not set.", hint, id="lookupsite.E014")


def _warnings() -> Iterator[checks.Warning]:
    if settings.DATABASE_URL and settings.FILES_URL:  # so there may be several machines
        if not settings.SECRET_KEY_IS_GIVEN:
            problem = "Each machine has its own secret key, and will refuse the others' sessions."
            hint = "Set LOOKUPSITE_SECRET_KEY to the same long random text on all."
            yield checks.Warning(problem, hint, id="lookupsite.W001")
        if not settings.BROKER_URL:
            problem = "Workers on other machines will not hear of new jobs."
            yield checks.Warning(problem, "Set LOOKUPSITE_BROKER_URL.", id="lookupsite.W002")
    if settings.MAIL_URL and not settings.URL_IS_GIVEN:
        hint = "Set LOOKUPSITE_URL to the address that people open."
        yield checks.Warning("Links in mail will lead to 127.0.0.1.", hint, id="lookupsite.W003")
    if settings.RESULT_DAYS < settings.LINK_DAYS:
        problem = "Results will be removed before their mailed links expire."
        hint = "Raise LOOKUPSITE_RESULT_DAYS, or lower LOOKUPSITE_LINK_DAYS."
        yield checks.Warning(problem, hint, id="lookupsite.W004")


def check_services(**_: Any) -> list[checks.CheckMessage]:
    probes: dict[str, Callable[[], Iterable[checks.CheckMessage] | None]] = {
        "DATABASE_URL": connection.ensure_connection,
        "BROKER_URL": reach_broker,
        "FILES_URL": _try_store,
        "MAIL_URL": _try_mail,
        "OIDC_ISSUER": _try_provider,
    }
    found: list[checks.CheckMessage] = []
    for name, probe in probes.items():
        try:
            found += probe() or []
        except Exception as error:
            problem = f"The service at LOOKUPSITE_{name} does not work: {error}"
            hint = "Check its address and credentials, and that it is running."
            found.append(checks.Error(problem, hint, id="lookupsite.E007"))
    if not settings.MAIL_URL:
        problem = "Mail is written to a folder, and not sent."
        found.append(checks.Warning(problem, "Set LOOKUPSITE_MAIL_URL.", id="lookupsite.W005"))
    return found


def reach_broker() -> None:
    from lookupsite.celery import app

    with app.connection_for_write() as broker:
        broker.ensure_connection(max_retries=0)


def _try_store() -> Iterator[checks.CheckMessage]:
    from lookupsite.files import store

    key = f"check-{secrets.token_hex(8)}"
    with store.create(key) as file:
        file.write(b"check")
    store.read(key)
    store.delete(key)
    if store.backend().address:
        from lookupsite.files.backends.s3_checks import check_bucket

        yield from check_bucket(cast(Any, store.backend()))


def _try_mail() -> None:
    with mail.get_connection():
        pass


def _try_provider() -> None:
    if settings.OIDC_ISSUER:
        from allauth.socialaccount.adapter import get_adapter

        provider = get_adapter().get_provider(None, settings.OIDC_PROVIDER_ID)
        provider.get_oauth2_adapter(None).authorize_url  # noqa: B018
