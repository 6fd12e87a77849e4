"""File names, which come from users and end up in headers, mail and other people's folders."""

import mimetypes
import re

_LONGEST = 200


def clean_name(name: str) -> str:
    """The last part of the path, with nothing that cannot be seen."""
    last = re.split(r"[/\\]", name)[-1]
    visible = "".join(char if char.isprintable() else " " for char in last).strip(" .")
    if len(visible) > _LONGEST:
        visible = visible[: _LONGEST - 20] + visible[-20:]  # the extension stays
    return visible or "file"


def content_type(name: str) -> str:
    """Never a type that a browser would run."""
    guess, compression = mimetypes.guess_type(f"file{name[-20:]}")
    if not compression and guess in ("text/csv", "application/json"):
        return f"{guess}; charset=utf-8"
    return "application/octet-stream"
