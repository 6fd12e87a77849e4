"""Regular expressions. RE2 takes time in proportion to the text, whatever the pattern."""

from typing import Any

import re2

from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal


def options(ignore_case: bool) -> Any:
    chosen = re2.Options()
    chosen.case_sensitive, chosen.log_errors = not ignore_case, False
    return chosen


def compile_pattern(pattern: str) -> Any:
    try:
        return re2.compile(pattern, options(False))
    except re2.error as error:
        said = error.args[0]
        reason = said.decode(errors="replace") if isinstance(said, bytes) else said
        raise Refusal(
            f"The pattern {quoted(pattern)} is not a valid regular expression ({reason[:200]}). "
            "Lookaround and backreferences are not available.",
            "bad_pattern",
        ) from None
