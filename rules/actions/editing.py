"""Changes to one rule. Each is a save of the whole document, with all of its checks."""

import hashlib
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from lookupsite.errors import Conflict
from lookupsite.tabular.names import quoted
from rules.actions.saving import save_pipeline
from rules.engine.document import Rule
from rules.models import Pipeline


def mark_of(rule: Rule) -> str:
    """What a page sends back to say which rule it showed."""
    return hashlib.sha256(msgspec.json.encode(rule)).hexdigest()[:16]


def locate_rule(pipeline: Pipeline, position: str, mark: str) -> int:
    """Where the rule that a page showed at `position` is now."""
    places = [n for n, rule in enumerate(pipeline.document.rules) if mark_of(rule) == mark]
    if not places:
        raise Conflict(
            "Someone changed or deleted this rule after the page was opened. Open the pipeline "
            "again to see how it stands.",
            "changed",
        )
    return next((place for place in places if str(place) == position), places[0])


def add_rule(pipeline: Pipeline, rule: Rule) -> Pipeline:
    return _save(pipeline, [*pipeline.document.rules, rule], "added", rule)


def replace_rule(pipeline: Pipeline, position: int, rule: Rule) -> Pipeline:
    rules = pipeline.document.rules
    rules[position] = rule
    return _save(pipeline, rules, "changed", rule)


def switch_rule(pipeline: Pipeline, position: int, enabled: bool) -> Pipeline:
    rules = pipeline.document.rules
    rules[position] = replace(rules[position], enabled=enabled)
    return _save(pipeline, rules, "switched on" if enabled else "switched off", rules[position])


def move_rule(pipeline: Pipeline, position: int, to: int) -> Pipeline:
    rules = pipeline.document.rules
    rules.insert(to, rule := rules.pop(position))
    return _save(pipeline, rules, "moved", rule)


def duplicate_rule(pipeline: Pipeline, position: int) -> Pipeline:
    rules = pipeline.document.rules
    rule = rules[position]
    rules.insert(position + 1, replace(rule, name=f"{rule.name[:190]} (copy)"))
    return _save(pipeline, rules, "duplicated", rule)


def delete_rule(pipeline: Pipeline, position: int) -> Pipeline:
    rules = pipeline.document.rules
    rule = rules.pop(position)
    return _save(pipeline, rules, "deleted", rule)


def _save(pipeline: Pipeline, rules: Sequence[Rule], verb: str, rule: Rule) -> Pipeline:
    document = replace(pipeline.document, rules=list(rules))
    change = f"{verb} the rule {quoted(rule.name)}"
    return save_pipeline(document, pipeline, change=change, if_unchanged=True)
