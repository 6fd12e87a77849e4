"""Constants in a text box: `12` and `true` are a number and a truth, and `"12"` is text."""

import json
import re

from rules.documents import constant_of
from rules.engine.document import Scalar

_QUOTED = re.compile(r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"')


def typed(text: str) -> Scalar:
    return str(json.loads(text)) if _QUOTED.fullmatch(text) else constant_of(text)


def typed_or_none(text: str) -> Scalar | None:
    return typed(text) if text else None


def shown(value: Scalar | None) -> str:
    """The text that `typed_or_none` reads as `value`."""
    if value is None:
        return ""
    if isinstance(value, str) and typed_or_none(value) == value and value.isprintable():
        return value
    return json.dumps(value, ensure_ascii=False)
