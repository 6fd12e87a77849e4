"""Naming columns, and finding the one that somebody means."""

import difflib
import os
import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from functools import lru_cache

_NAMES_LISTED = 8
# Zero-width characters, direction marks, the soft hyphen and the byte order mark.
INVISIBLE = (
    "\u00ad\u061c\u180e\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e"
    "\u2060\u2061\u2062\u2063\u2064\u2066\u2067\u2068\u2069\ufeff"
)
_IGNORED = re.compile(rf"^#(?=\s*\w)|[\s_\-{INVISIBLE}]+")
_WITHOUT_INVISIBLE = dict.fromkeys(map(ord, INVISIBLE))
_ENDS = {
    "start": ("end", "stop", "last"),
    "begin": ("end",),
    "from": ("to",),
    "first": ("last",),
    "low": ("high",),
    "min": ("max",),
}


@lru_cache(maxsize=8192)
def loose(name: str) -> str:
    return _IGNORED.sub("", unicodedata.normalize("NFC", name).casefold())


def visible(name: str) -> str:
    return name if name.isascii() else name.translate(_WITHOUT_INVISIBLE)


def alike_names(wanted: str, names: Iterable[str]) -> list[str]:
    key = loose(wanted)
    return [name for name in names if loose(name) == key]


def find_name(wanted: str, names: Sequence[str]) -> str | None:
    """That name, else the only one that differs just by case, spaces, `_`, `-` or a first `#`."""
    if wanted in names:
        return wanted
    alike = alike_names(wanted, names)
    return alike[0] if len(alike) == 1 else None


def end_names(start: str, names: Sequence[str]) -> list[str]:
    """Those of `names` that read as the end of a range that begins at `start`."""
    return [
        name
        for word, ends in _ENDS.items()
        for found in re.finditer(word, start, re.IGNORECASE)
        for end in ends
        for name in alike_names(f"{start[: found.start()]}{end}{start[found.end() :]}", names)
    ]


def suggest_name(wanted: str, names: Sequence[str]) -> str:
    """A sentence for a message about a name that was not found."""
    if len(alike := alike_names(wanted, names)) > 1:
        return f"It could be {' or '.join(map(quoted, alike))}: write the one you mean exactly."
    spellings = {loose(name): name for name in names}
    nearest = difflib.get_close_matches(loose(wanted), spellings, n=1, cutoff=0)
    if not nearest:
        return ""
    said = f"The nearest is {quoted(spellings[nearest[0]])}"
    if len(names) == 1 or difflib.get_close_matches(loose(wanted), nearest):
        return f"{said}."
    others = [quoted(name, 30) for name in names if name != spellings[nearest[0]]]
    listed = ", ".join(others[:_NAMES_LISTED]) + " and more" * (len(others) > _NAMES_LISTED)
    return f"{said}; there {'is' if len(others) == 1 else 'are'} also {listed}."


def natural_order(name: str) -> list[str | int]:
    """A key that sorts `part-2` before `part-10`."""
    pieces = re.split(r"([0-9]{1,30})", name.casefold())
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]


def shared_folder(paths: Sequence[str]) -> str:
    """The deepest folder that holds them all. It is empty, or ends in a slash."""
    shared = os.path.commonprefix(paths)  # noqa: RUF071
    return shared[: shared.rfind("/") + 1]


def quoted(text: str, longest: int = 80) -> str:
    return f"“{text if len(text) <= longest else text[:longest] + '…'}”"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def free_name(name: str, taken: Container[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


# For messages: what a page calls each setting and its choices, and then what the API does.
SETTING_IN_WORDS = {
    "decimal": "decimal mark (decimal) to a point (“.”) or a comma (“,”)",
    "date_order": "date order (date_order) to day first (dmy) or month first (mdy)",
}
