"""Regular expressions. RE2 takes time in proportion to the text, whatever the pattern."""

import re
from typing import Any

import re2

from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

_FLAGS, _CAPTURE = re.compile(r"\(\?[imsU-]*\)"), re.compile(r"\((?:\?P?<[^>]*>)?")
_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)"
_CHARACTER = rf"(?:{_ESCAPE}|[^]\\])"
_NAMED_CLASS = r"\[:\^?[a-z]+:\]|(?=\\[pPdDsSwW])" + _ESCAPE
_CLASS = rf"\[\^?+(?:\](?:-{_CHARACTER})?)?+(?:{_NAMED_CLASS}|{_CHARACTER}(?:-{_CHARACTER})?)*+\]"
_TOKEN = re.compile(
    rf"\\Q.*?(?:\\E|\Z)|{_ESCAPE}|{_CLASS}|\{{[0-9,]*\}}|\(\?[imsU-]*[:)]|{_CAPTURE.pattern}|.",
    re.DOTALL,
)
_LITERAL = re.compile(r"(?![.^$)])[ -~]|\\(?![0-9A-Za-z])[ -~]")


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


def required_texts(pattern: str) -> list[list[str]]:
    """For each alternative of a valid pattern: texts, in small letters, that any match holds.

    That is so only of matches in ASCII. Whatever is not plainly literal is passed over.
    """
    alternatives, depth = [[""]], 0
    for token in _TOKEN.findall(pattern):
        texts = alternatives[-1]
        if _FLAGS.fullmatch(token):  # what repeats after it is what came before it
            continue
        depth += (token[0] == "(") - (token == ")")
        if depth:
            continue
        if token == "|":
            alternatives.append([""])
        elif token[0] in "*+?{" or token.startswith(r"\Q"):  # which may be empty, and repeat
            texts[-1:] = texts[-1][:-1], ""
        elif _LITERAL.fullmatch(token):
            texts[-1] += token[-1].lower()
        else:
            texts.append("")
    return alternatives


def naming_first_group(pattern: str, name: str) -> str:
    """A valid pattern with that one named group: its first, or else the whole of it."""
    tokens = _TOKEN.findall(pattern)
    groups = [n for n, token in enumerate(tokens) if _CAPTURE.fullmatch(token)]
    for n in groups:
        tokens[n] = f"(?P<{name}>" if n == groups[0] else "(?:"
    return "".join(tokens) if groups else f"(?P<{name}>{pattern})"
