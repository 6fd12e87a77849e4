"""Reading `LOOKUPSITE_*` variables."""

import re
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

_SHIFTS = {"": 0, "KB": 10, "MB": 20, "GB": 30, "TB": 40}


class _Env(environ.FileAwareEnv):  # type: ignore[misc]
    def get_value(self, var: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().get_value(var, *args, **kwargs)
        except ValueError as error:
            raise ImproperlyConfigured(f"{self.prefix}{var} must be a number.") from error


env = _Env()
env.prefix = "LOOKUPSITE_"


def size(name: str, default: str) -> int:
    """A number of bytes, given plainly or as in `8GB`."""
    text = env.str(name, default)
    if not (match := re.fullmatch(r"(\d+) *([KMGT]B|)", text.strip().upper())):
        raise ImproperlyConfigured(f"{env.prefix}{name} is {text!r}. Give a size such as 8GB.")
    return int(match[1]) << _SHIFTS[match[2]]
