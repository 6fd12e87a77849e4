"""How one spelling of a key differs from another, and which spellings are worth trying."""

import re
import string
import unicodedata
from collections.abc import Callable, Iterator, Sequence

from rapidfuzz.distance import OSA

_LONGEST_EDITED = 40
_NUMBER = re.compile(r"-?\d+")


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


_SURFACE: dict[str, Callable[[str], str]] = {
    "leading zeros": lambda text: re.sub(r"0(?<![\d.,]0)0*(?=\d)", "", text),
    "letter case": str.casefold,
    "accents": _without_accents,
    "spacing": lambda text: "".join(text.split()),
    # A mark between digits, or a minus before them, is part of the number.
    "punctuation": lambda text: re.sub(r"[-_.,/:'’&()](?:(?<=[^\d\0].)|(?!\d))", "", text),
}


def bare(text: str, keeping: str = "") -> str:
    """`text` with every surface difference taken out, but for the one named."""
    for name, level in _SURFACE.items():
        text = text if name == keeping else level(text)
    return text


def all_bare(texts: Sequence[str]) -> list[str]:
    """`bare` for many texts that hold no NUL. One long text is far quicker than many short."""
    return bare("\0".join(texts)).split("\0") if texts else []


def typos_allowed(length: int) -> int:
    """In a short code, one other letter makes another code."""
    return sum(length >= least for least in (5, 10, 18))


def differences(value: str, key: str) -> list[str] | None:
    """In what the two differ, or None if they are not close."""
    one, other = bare(value), bare(key)
    typos = OSA.distance(one, other)
    if not one or typos > typos_allowed(max(len(one), len(other))):
        return None
    if typos and _NUMBER.findall(one) != _NUMBER.findall(other):
        return None  # account 1234 is not a misspelling of account 1235
    named = [name for name in _SURFACE if OSA.distance(bare(value, name), bare(key, name)) > typos]
    return named + ["a typo"] * bool(typos)


def respellings(value: str) -> Iterator[str]:
    """The usual other ways to write `value`."""
    for spaced in dict.fromkeys((value, " ".join(value.split()), "".join(value.split()))):
        yield from (spaced, spaced.lower(), spaced.upper(), spaced.title())
    if value.isdigit():
        digits = value.lstrip("0") or "0"
        yield from (digits.zfill(width) for width in range(len(digits), 21))


def one_edit_away(value: str) -> Iterator[str]:
    if not typos_allowed(len(value) + 1) or len(value) > _LONGEST_EDITED:
        return
    letters = (string.ascii_uppercase if value.isupper() else string.ascii_lowercase) + " "
    for at in range(len(value) + 1):
        head, tail = value[:at], value[at:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in letters:
            yield head + letter + tail
            yield head + letter + tail[1:]
