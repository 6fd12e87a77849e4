"""From plain data to a document, with each mistake named."""

import re
from typing import Any, get_args

import msgspec

from lookupsite.engine.documents.document import Document, Filter, Match, Output, Rule
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

_PLAIN_WORDS = {
    r"Object contains unknown field `(.*)`": r"The key “\1” is not known. Check its spelling",
    r"Object missing required field `(.*)`": r"The key “\1” is missing",
    r"Invalid (?:enum )?value '?(.*?)'?$": r"“\1” is not one of the choices",
    r"Expected `(?:str|array)` of length >= 1": "This cannot be empty",
    r"Expected `str` of length <= (\d+)": r"This can have at most \1 characters",
    r"Expected `array` of length <= (\d+)": r"This list can have at most \1 entries",
    r"Expected `int` >= (\d+)": r"This must be \1 or more",
    r"Expected `int` <= (\d+)": r"This must be \1 or less",
    r"Expected `array( \| null)?`, got .*": "This must be a list, in square brackets",
    r"Expected `object( \| null)?`, got .*": "This must be keys with values, such as {key: value}",
    r"Expected `int( \| null)?`, got .*": "This must be a whole number",
    r"Expected `bool( \| null)?`, got .*": "This must be true or false",
    r"Expected `.*str.*`, got `object`": "This must be text. Text with braces needs quotes",
    r"Expected `.*`, got `null`": "This needs a value",
    r"Expected `str( \| null)?`, got .*": "This must be text, in quotes",
    r"Expected `.*str.*`, got .*": "This must be text, a number, true or false",
    "`": "",
}
# What the entries of each list are called.
_ENTRIES = {
    "rules": "rule",
    "match": "match",
    "output": "output",
    "all": "condition",
    "any": "condition",
}
# The keys whose default is not null. Given as null, they get that default.
_DEFAULTED = {
    each.encode_name
    for part in (Document, *get_args(Rule), Match, Output)
    for each in msgspec.structs.fields(part)
    if not each.required and each.default is not None
}


def parse_document(data: Any, max_rules: int = 500, max_depth: int = 16) -> Document:
    """Check a pipeline, as far as that needs no table.

    For example, `parse_document({"name": "Stock", "rules": []})`. A mistake raises a `Refusal`
    whose `path` detail says where it is.
    """
    if not isinstance(data, dict):
        raise Refusal("A pipeline is an object with a name and rules.", path="")
    _check_depth(data.get("when"), max_depth, "when")
    if isinstance(rules := data.get("rules"), list | tuple):
        if len(rules) > max_rules:
            problem = f"A pipeline has a limit of {max_rules:,} rules, and this has {len(rules):,}."
            raise Refusal(
                f"{problem} Split it, or put the cases in a lookup.", "limit", path="rules"
            )
        data = data | {"rules": [_typed(rule, max_depth, n) for n, rule in enumerate(rules)]}
    try:
        document = msgspec.convert(_without_nulls(data), Document)
        _check_text(msgspec.json.encode(document))
    except msgspec.ValidationError as error:
        raise _reworded(error) from None
    except UnicodeEncodeError:
        raise Refusal("The pipeline holds text that is not valid Unicode.", path="") from None
    _check_filter(document.when, "when")
    for number, rule in enumerate(document.rules):
        _check_filter(rule.when, f"rules[{number}].when")
        for path, problem in rule.problems():
            raise refusal_at(f"rules[{number}]{path}", problem)
    return document


def refusal_at(path: str, problem: str, code: str = "invalid") -> Refusal:
    place = ", ".join(_in_words(step) for step in re.findall(r"\w+(?:\[\d+\])?", path))
    return Refusal(f"In {place}: {problem}." if place else f"{problem}.", code, path=path)


def _in_words(step: str) -> str:
    """People count from 1, so `rules[0]` is rule 1."""
    key, _, index = step.rstrip("]").partition("[")
    if not index:
        return "the filter" if key == "when" else quoted(key)
    number = int(index) + 1
    return f"{_ENTRIES[key]} {number}" if key in _ENTRIES else f"entry {number} of {quoted(key)}"


def _typed(rule: Any, max_depth: int, number: int) -> Any:
    if not isinstance(rule, dict):
        return rule
    _check_depth(rule.get("when"), max_depth, f"rules[{number}].when")
    return rule | {"type": rule.get("type") or "lookup"}


def _without_nulls(data: Any, levels: int = 5) -> Any:
    """Five levels reach a rule's matches and outputs."""
    if isinstance(data, list) and levels:
        return [_without_nulls(each, levels - 1) for each in data]
    if isinstance(data, dict) and levels:
        given = (key for key in data if data[key] is not None or key not in _DEFAULTED)
        return {key: _without_nulls(data[key], levels - 1) for key in given}
    return data


def _check_depth(when: Any, limit: int, path: str) -> None:
    level = [when]
    for _ in range(limit):
        groups = (
            each.get(key) for each in level if isinstance(each, dict) for key in ("all", "any")
        )
        level = [member for group in groups if isinstance(group, list | tuple) for member in group]
    # The conditions in the deepest group are not a level of their own.
    if any(isinstance(each, dict) and (each.get("all") or each.get("any")) for each in level):
        raise refusal_at(
            path, f"A filter is nested deeper than the limit of {limit} levels", "limit"
        )


def _check_text(encoded: bytes) -> None:
    if re.search(rb"(?<!\\)(?:\\\\)*\\u0000", encoded):
        raise Refusal("The pipeline holds a NUL character. Take it out.", path="")


def _reworded(error: msgspec.ValidationError) -> Refusal:
    problem, _, path = str(error).partition(" - at ")
    for pattern, words in _PLAIN_WORDS.items():
        problem = re.sub(pattern, words, problem)
    return refusal_at(path.rpartition("$")[2].strip("`."), problem[:300])


def _check_filter(when: Filter | None, path: str) -> None:
    if when is None:
        return
    groups = {key: group for key in ("all", "any") if (group := getattr(when, key)) is not None}
    is_condition = bool(when.field or when.op or when.value is not None)
    if len(groups) + is_condition != 1 or (is_condition and not (when.field and when.op)):
        raise refusal_at(
            path, "A filter is either a “field” with an “op”, or one of “all” and “any”"
        )
    for key, group in groups.items():
        if not group:
            raise refusal_at(f"{path}.{key}", "A group needs at least one condition")
        for number, member in enumerate(group):
            _check_filter(member, f"{path}.{key}[{number}]")
