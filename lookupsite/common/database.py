"""Bringing the database up to date, and telling when it is merely away."""

import errno
import fcntl
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import InterfaceError, OperationalError, connection

T = TypeVar("T")
logger = logging.getLogger(__name__)

UNSTORABLE = "That holds something that cannot be stored, such as a null character. Leave it out."
FULL = "The site's disk is full. Ask its operator to free some space, then try again."
AWAY = "The site is briefly unavailable. Try again shortly."

# PostgreSQL's classes for a lost connection, an idle session, a deadlock, a full disk, too many
# connections and a shutdown. A failure to connect has no code.
_PASSING = ("08", "25P03", "40", "53100", "53300", "57")


def migrate() -> None:
    with (settings.DATA_DIR / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _is_behind():
            call_command("migrate", verbosity=0, skip_checks=True)


def migrate_if_embedded() -> None:
    """A shared database is migrated only by `serve` or `migrate`, when its operator decides."""
    if not settings.DATABASE_URL:
        migrate()


def _is_behind() -> bool:
    """Compares names alone: loading the migrations would slow down every command."""
    if "django_migrations" not in connection.introspection.table_names():
        return True
    with connection.cursor() as cursor:
        cursor.execute("SELECT app, name FROM django_migrations")
        applied = set(cursor.fetchall())
    return any(
        (app.label, file.stem) not in applied
        for app in apps.get_app_configs()
        for file in Path(app.path).glob("migrations/[0-9]*.py")
    )


def is_full(error: BaseException) -> bool:
    """Whether this is a full disk, under the database or under any file."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    words = ("disk is full", "No space left")
    return isinstance(error, OperationalError) and any(each in str(error) for each in words)


def is_away(error: BaseException) -> bool:
    """Whether this is a database error that waiting will fix."""
    if isinstance(error, InterfaceError):
        return True
    if connection.vendor == "sqlite":
        return isinstance(error, OperationalError) and ("locked" in str(error) or is_full(error))
    code = getattr(error.__cause__, "sqlstate", None)
    return code.startswith(_PASSING) if code else isinstance(error, OperationalError)


def retry_until_db_up(action: Callable[[], T]) -> T:
    """Do `action`, waiting out a restart of the database."""
    while True:
        try:
            return action()
        except Exception as error:
            if not is_away(error):
                raise
            logger.warning("Waiting for the database", extra={"cause": str(error)})
            connection.close()
            time.sleep(1)
