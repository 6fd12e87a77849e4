"""The database, broker, file store and mail. One variable switches each from embedded to shared."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured
from environ import Env

from lookupsite.settings.environment import text
from lookupsite.settings.machine import DATA_DIR, LEASE_SECONDS

DATABASE_URL = text("DATABASE_URL")
BROKER_URL = text("BROKER_URL")
FILES_URL = text("FILES_URL")
MAIL_URL = text("MAIL_URL")

_database: dict[str, Any]
if DATABASE_URL:
    _database = Env.db_url_config(DATABASE_URL) | {"CONN_HEALTH_CHECKS": True}
    _database["OPTIONS"] = {
        "connect_timeout": 10,
        # A process that stalls inside a transaction must not keep its locks.
        "options": f"-c idle_in_transaction_session_timeout={max(LEASE_SECONDS, 30)}s",
    } | _database.get("OPTIONS", {})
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
if not MAIL_URL:
    EMAIL_BACKEND = "lookupsite.mail.backends.FolderBackend"
elif MAIL_URL.startswith(("smtp://", "smtp+tls://", "smtp+ssl://")):
    globals().update(Env.email_url_config(MAIL_URL))
else:
    raise ImproperlyConfigured(
        "LOOKUPSITE_MAIL_URL must start with smtp://, smtp+tls:// or smtp+ssl://."
    )
