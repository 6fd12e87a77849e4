"""Names and numbers, as they are shown."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal

from lookupsite.engine.formats.registry import FORMATS

_EXTENSIONS = "|".join(
    re.escape(each) for format_ in FORMATS.values() for each in format_.extensions
)
_ENDINGS = re.compile(
    rf"({_EXTENSIONS})?(\.tar)?(\.(gz|tgz|zip|zstd?|bz2|xz))?$",
    re.I,
)


def stem(file_name: str) -> str:
    """The name without the endings that tell its format."""
    return _ENDINGS.sub("", file_name, count=1) or "file"


def amount(weight: float) -> str:
    """A cost too small for two decimals still shows that it is not nothing."""
    return f"{weight:,.2f}" if weight >= 0.005 or not weight else "<0.01"


def money(exact: str, signed: bool = False) -> str:
    """Decimal text to the cent. An amount too small for that still shows that it is not nothing."""
    number = Decimal(exact)
    cents = number.copy_abs().quantize(Decimal("0.01"), ROUND_HALF_UP, Context(prec=200))
    sign = "−" if number < 0 else "+" if signed and number else ""
    return sign + (f"{cents:,f}" if cents or not number else "<0.01")


def signed_count(count: int) -> str:
    return f"{count:,}".replace("-", "−")


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {int(seconds % 60)} s"
