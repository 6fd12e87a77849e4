"""The database, broker, file store and mail. One variable switches each from embedded to shared."""

import os
from typing import Any
from urllib.parse import parse_qsl, urlencode

from environ import Env

from lookupsite.settings.environment import service_url, text
from lookupsite.settings.machine import DATA_DIR


def _checking_certificates(url: str) -> str:
    """Unless the address says otherwise, kombu takes any certificate from a Redis server."""
    if not url.startswith("rediss://"):
        return url
    address, _, query = url.partition("?")
    options = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"} | dict(parse_qsl(query))
    return f"{address}?{urlencode(options)}"


DATABASE_URL = service_url(
    "DATABASE_URL", "postgres://user:password@host/name", "postgres", "postgresql", "pgsql", "psql"
)
BROKER_URL = _checking_certificates(
    service_url("BROKER_URL", "redis://:password@host:6379/0", "redis", "rediss")
)
FILES_URL = text("FILES_URL")
MAIL_URL = service_url(
    "MAIL_URL", "smtp+tls://user:password@host:587", "smtp", "smtp+tls", "smtp+ssl"
)

_database: dict[str, Any]
if DATABASE_URL:
    _database = Env.db_url_config(DATABASE_URL) | {
        "ENGINE": "lookupsite.common.postgresql",
        "CONN_HEALTH_CHECKS": True,
        "DISABLE_SERVER_SIDE_CURSORS": True,  # they do not work through PgBouncer
    }
    _database["OPTIONS"] = {"connect_timeout": 10} | _database.get("OPTIONS", {})
else:
    _database = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATA_DIR / "lookupsite.sqlite3",
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
        },
    }
DATABASES = {"default": {"CONN_MAX_AGE": 600} | _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

FILES_DIR = DATA_DIR / "files"
S3_ENDPOINT = text("S3_ENDPOINT")
S3_PUBLIC_ENDPOINT = text("S3_PUBLIC_ENDPOINT") or S3_ENDPOINT


def s3_storage(url: str, endpoint: str) -> dict[str, Any]:
    bucket, _, folder = url.removeprefix("s3://").partition("/")
    options = {
        "bucket_name": bucket,
        "location": folder.strip("/"),
        "endpoint_url": endpoint or None,
        "region_name": os.environ.get("AWS_REGION") or None,  # boto3 reads only AWS_DEFAULT_REGION
    }
    return {"BACKEND": "lookupsite.files.backends.s3.BucketStorage", "OPTIONS": options}


_folder = {
    "BACKEND": "lookupsite.files.backends.disk.DiskStorage",
    "OPTIONS": {"location": FILES_DIR},
}
STORAGES: dict[str, Any] = {
    "default": s3_storage(FILES_URL, S3_ENDPOINT) if FILES_URL else _folder,
    "s3": s3_storage(FILES_URL, S3_ENDPOINT),  # also reaches the buckets that tenants are granted
    "s3 for browsers": s3_storage(FILES_URL, S3_PUBLIC_ENDPOINT),  # signs addresses
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}

DEFAULT_FROM_EMAIL = text("MAIL_FROM", "Lookupsite <lookupsite@localhost>")
EMAIL_TIMEOUT = 20
MAIL_DIR = DATA_DIR / "mail"
if MAIL_URL:
    globals().update(Env.email_url_config(MAIL_URL))
else:
    EMAIL_BACKEND = "lookupsite.mail.backends.FolderBackend"
