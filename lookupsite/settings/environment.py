"""Reading `LOOKUPSITE_*` variables."""

import re

import environ
from django.core.exceptions import ImproperlyConfigured

env = environ.FileAwareEnv()
env.prefix = "LOOKUPSITE_"

_SHIFTS = {"": 0, "KB": 10, "MB": 20, "GB": 30, "TB": 40}


def size(name: str, default: str) -> int:
    """A number of bytes, given plainly or as in `8GB`."""
    text = env.str(name, default)
    if not (match := re.fullmatch(r"(\d+) *([KMGT]B|)", text.strip().upper())):
        raise ImproperlyConfigured(f"{env.prefix}{name} is {text!r}. Give a size such as 8GB.")
    return int(match[1]) << _SHIFTS[match[2]]
