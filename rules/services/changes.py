"""What one save changed in a pipeline's document, rule by rule."""

from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

import msgspec

from lookupsite.engine.documents.document import Document, Rule, without_defaults
from lookupsite.engine.documents.yaml import dump_value
from lookupsite.engine.names import quoted
from rules.models import Change, KeyChange

_MOST_NAMED = 10


def changes_between(
    before: Document | None, old_ids: list[str], after: Document, new_ids: list[str]
) -> list[Change]:
    """The ids, one for each rule, say which rule became which."""
    old = dict(zip(old_ids, before.rules, strict=True)) if before else {}
    new = dict(zip(new_ids, after.rules, strict=True))
    changes = [_rule_change("deleted", rule, None) for id, rule in old.items() if id not in new]
    moves = _moves([id for id in old if id in new], [id for id in new if id in old])
    for position, (id, rule) in enumerate(new.items()):
        if id not in old:
            changes.append(_rule_change("added", None, rule))
            continue
        if (change := _rule_change("changed", old[id], rule)).keys:
            if [each.key for each in change.keys] == ["enabled"]:
                change = Change("switched on" if rule.enabled else "switched off", rule.name)
            changes.append(change)
        if id in moves:
            places = KeyChange("position", str(old_ids.index(id) + 1), str(position + 1))
            changes.append(Change("moved", rule.name, [places]))
    if settings := list(_key_changes(_settings(before), _settings(after))):
        changes.append(Change("changed" if before else "added", None, settings))
    return changes


def summarize(changes: list[Change]) -> str:
    """Such as: deleted the rules “A”, “B”; changed the setting weight."""
    names: dict[tuple[str, str], list[str]] = {}
    for change in changes:
        keys = [each.key for each in change.keys]
        if change.rule is None:
            names[change.action, "setting"] = keys
        else:
            which = f" ({', '.join(keys)})" if change.action == "changed" else ""
            names.setdefault((change.action, "rule"), []).append(quoted(change.rule) + which)
    return "; ".join(
        f"{action} the {noun}{'s' * (len(named) > 1)} {', '.join(named[:_MOST_NAMED])}"
        + f" and {len(named) - _MOST_NAMED:,} more" * (len(named) > _MOST_NAMED)
        for (action, noun), named in names.items()
    )


def _moves(before: list[str], after: list[str]) -> set[str]:
    """The rules that must move for one order to become the other."""
    blocks = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    return set(before) - {id for start, _, size in blocks for id in before[start : start + size]}


def _rule_change(action: str, before: Rule | None, after: Rule | None) -> Change:
    rule = after or before
    assert rule
    keys = _key_changes(*(without_defaults(each) if each else {} for each in (before, after)))
    return Change(action, rule.name, [k for k in keys if k.key != "name" or (before and after)])


def _settings(document: Document | None) -> dict[str, Any]:
    return without_defaults(document) | {"rules": None} if document else {}


def _key_changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[KeyChange]:
    for key in {**before, **after}:
        values = before.get(key), after.get(key)
        # As JSON, because to Python 1 and true are equal.
        if len({msgspec.json.encode(value, order="sorted") for value in values}) > 1:
            yield KeyChange(key, *("" if value is None else dump_value(value) for value in values))
