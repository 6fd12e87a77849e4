"""Numbers that a sheet shows with leading zeros, such as postcodes.

Calamine reads no number formats.
"""

import operator
import re
from functools import lru_cache

_PIECE = re.compile(r'"([^"]*)"|\\(.)|([0#])|([-/ ()+:])|(_.|\[\$-[^]]*]|\[[A-Za-z]+])')
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+(?:\.\d+)?)]")
_LONGEST_CODE = 1000  # Excel allows 255 characters
_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "<>": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}


def padded(number: str, code: str) -> str:
    """`number` as the format shows it, except that a fraction is never rounded."""
    if "e" in number or not pads(section := _section_for(float(number), code)):
        return number
    pieces = _pieces(section) or []
    sign, (whole, point, fraction) = "-" * number.startswith("-"), number.lstrip("-").partition(".")
    shown, digits = [], list(whole.zfill(pieces.count(("0", True))))
    places = [n for n, (_, is_digit) in enumerate(pieces) if is_digit]
    for n, (text, is_digit) in reversed(list(enumerate(pieces))):
        if is_digit:
            taken = len(digits) if n == places[0] else 1
            text, digits = "".join(digits[-taken:]), digits[:-taken]
        shown.append(text + (point + fraction) * (n == places[-1]))
    text = "".join(reversed(shown))
    return sign + text.removeprefix(sign)  # a section may bring its own


def _section_for(number: float, code: str) -> str:
    """As in `[<=99999]00000;00000-0000`: the first whose condition holds, or that has none."""
    for section in code.split(";"):
        condition = _CONDITION.search(section)
        if not condition or _COMPARISONS[condition[1]](number, float(condition[2])):
            return _CONDITION.sub("", section)
    return ""


def _pieces(code: str) -> list[tuple[str, bool]] | None:
    """The whole number's digits and the text around them. None for a date, a share and the like."""
    whole = re.sub(r"\.[0#]+$", "", _CONDITION.sub("", code))
    if _PIECE.sub("", whole):
        return None
    return [("".join(found[:4]), bool(found[2])) for found in _PIECE.findall(whole)]


@lru_cache(1024)
def pads(code: str) -> bool:
    sections = code.split(";") if len(code) <= _LONGEST_CODE else []
    return any((_pieces(section) or []).count(("0", True)) > 1 for section in sections)
