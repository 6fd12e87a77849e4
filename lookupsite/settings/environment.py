"""Reading `LOOKUPSITE_*` variables. One that is empty counts as unset."""

import os
import re
from pathlib import Path
from urllib.parse import quote, urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.core.exceptions import ImproperlyConfigured

_SHIFTS = {"": 0, "KB": 10, "MB": 20, "GB": 30, "TB": 40}


def text(name: str, default: str = "") -> str:
    """Not through django-environ, which takes a secret that starts with `$` for a variable."""
    if path := os.environ.get(f"LOOKUPSITE_{name}_FILE"):
        return Path(path).read_text().strip() or default
    return os.environ.get(f"LOOKUPSITE_{name}", "").strip() or default


def number(name: str, default: int) -> int:
    if not (given := text(name, str(default))).isdecimal():
        raise _unreadable(name, f"a whole number, such as {default}")
    return int(given)


def size(name: str, default: str) -> int:
    """A number of bytes, given plainly or as in `8GB`."""
    if not (match := re.fullmatch(r"(\d+) *([KMGT]B|)", text(name, default).upper())):
        raise _unreadable(name, f"a size, such as {default}")
    return int(match[1]) << _SHIFTS[match[2]]


def choice(name: str, *choices: str) -> str:
    """The first is the default."""
    if (given := text(name, choices[0]).lower()) not in choices:
        raise _unreadable(name, f"one of {', '.join(choices)}")
    return given


def zone(name: str, default: str) -> str:
    try:
        return ZoneInfo(text(name, default)).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise _unreadable(name, "a time zone, such as Europe/Berlin") from None


def service_url(name: str, example: str, *schemes: str) -> str:
    """An address whose password may hold `/`, `?` or `#`. No error repeats any of it."""
    if not (given := text(name)):
        return ""
    scheme, _, rest = given.partition("://")
    login, at, place = rest.rpartition("@")
    if re.match(r"[^/]*:", login) and not re.search(r"\?\w+=", login):
        given = f"{scheme}://{quote(login, safe=':%')}{at}{place}"
    try:
        hosts = urlsplit(given).netloc.rpartition("@")[2].split(",")  # PostgreSQL takes several
        _ = [urlsplit(f"//{host}").port for host in hosts]
    except ValueError:
        scheme = ""
    if scheme not in schemes:
        raise ImproperlyConfigured(
            f"LOOKUPSITE_{name} cannot be read. Give an address such as {example}. "
            f"It may start with {', '.join(f'{each}://' for each in schemes)}."
        )
    return given


def _unreadable(name: str, wanted: str) -> ImproperlyConfigured:
    return ImproperlyConfigured(f"LOOKUPSITE_{name} is {text(name)!r}. Give {wanted}.")
