"""Laying what an editor changed over what others have saved meanwhile.

A document or a rule is taken apart into values that can change independently. Those are what a
form carries as `seen`.
"""

from collections.abc import Collection
from typing import Any

from lookupsite.common.conflicts import EditConflict, Values, merge
from lookupsite.engine.documents.document import Document, Rule, to_data
from lookupsite.engine.names import free_name, quoted
from rules.services.validation import read_rule

_SETS = ("tags", "notify", "remove_fields", "optional_fields", "empty_values", "switched_off")
_TEXTS = ("name", "description")
_LABELS = {
    "when": "The filter",
    "order": "The order of the rules",
    "work": "What the rule does",
    "weight": "The field to rank by",
    "decimal": "The decimal mark",
    "match": "What is matched",
    "output": "What is set",
    "from": "The field to extract from",
    "json_key": "The JSON key",
    "round": "The number of decimal places",
    "share_by": "The field that holds the spend",
    "amounts": "What is divided",
    "totals": "What is totalled",
    "types": "The list of types",
}
# A key such as `rules:Region` stands for one member of that part of the document.
_MEMBERS = {"aliases": "The alias of", "file_options": "The file option", "rules": "The rule"}


def rule_values(rule: Rule) -> Values:
    """The switch is not part of a rule's form."""
    return {key: value for key, value in to_data(rule).items() if key != "enabled"}


def settings_values(document: Document) -> Values:
    values = to_data(document)
    del values["rules"]
    for part in ("aliases", "file_options"):
        values |= {f"{part}:{name}": value for name, value in values.pop(part).items()}
    return values


def document_values(document: Document) -> Values:
    rules: dict[str, Rule] = {}
    for rule in document.rules:
        rules[free_name(rule.name, rules) if rule.name in rules else rule.name] = rule
    return settings_values(document) | {
        **{f"rules:{name}": rule_values(rule) for name, rule in rules.items()},
        "order": list(rules),
        "switched_off": [name for name, rule in rules.items() if not rule.enabled],
    }


def merge_rule(seen: Values, mine: Rule, theirs: Rule) -> Rule:
    sides = seen, rule_values(mine), rule_values(theirs)
    if seen.get("type") == sides[1]["type"] == sides[2]["type"]:
        merged = _merge(*sides)
    else:
        try:
            merged = _unfolded(_merge(*map(_folded, sides)))
        except EditConflict as conflict:
            conflict.seen = _unfolded(conflict.seen)
            raise
    return read_rule(merged | {"enabled": theirs.enabled})


def merge_document(seen: Values, mine: Values, current: Document) -> dict[str, Any]:
    """`seen` and `mine` have the values of a whole document, or only some of its settings."""
    theirs = document_values(current)
    sides = seen, mine, theirs
    orders: list[list[str]] = [(theirs | side)["order"] for side in sides]
    # Adding or deleting a rule is no change of order.
    shared = set(orders[0]).intersection(*orders)
    merged = _merge(
        *(
            side | {"order": [name for name in order if name in shared]}
            for side, order in zip(sides, orders, strict=True)
        )
    )
    order, switched_off = merged.pop("order"), merged.pop("switched_off")
    parts = {part: _members(merged, part) for part in _MEMBERS}
    for other in orders[1:]:
        order = _with_additions(order, other, parts["rules"])
    rules = [parts["rules"][name] | {"enabled": name not in switched_off} for name in order]
    return {key: merged[key] for key in merged if ":" not in key} | parts | {"rules": rules}


def _merge(*sides: Values) -> Values:
    seen, mine, theirs = sides
    keys = {*seen, *mine}
    sets = [*_SETS, *(key for key in keys if key.startswith("aliases:"))]
    labels = _LABELS | {
        f"{part}:{name}": f"{words} {quoted(name)}"
        for part, words in _MEMBERS.items()
        for name in _members(seen | mine, part)
    }
    return merge(seen, mine, theirs, sets, labels, exact=keys.difference(_TEXTS))


def _members(values: Values, part: str) -> Values:
    prefix = f"{part}:"
    return {key.removeprefix(prefix): values[key] for key in values if key.startswith(prefix)}


def _with_additions(order: list[str], other: list[str], kept: Collection[str]) -> list[str]:
    """Each name that only `other` has goes after the one that it follows there."""
    order, place = [name for name in order if name in kept], 0
    for name in filter(kept.__contains__, other):
        if name not in order:
            order.insert(place, name)
        place = order.index(name) + 1
    return order


def _folded(rule: Values) -> Values:
    """The keys of one type of rule mean nothing to another, so they count as one value."""
    shared = {key: rule.get(key) for key in (*_TEXTS, "when")}
    return shared | {"work": {key: rule[key] for key in rule if key not in shared}}


def _unfolded(rule: Values) -> Values:
    return {key: rule[key] for key in rule if key != "work"} | dict(rule["work"])
