"""Changes to part of a pipeline. Each is a save of the whole document, with all of its checks."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from lookupsite.common.conflicts import Values
from lookupsite.engine.documents.document import Document, LookupRule, Rule, to_data
from lookupsite.engine.documents.field_names import field_sources
from lookupsite.engine.names import quoted
from lookupsite.errors import Conflict
from rules.models import Pipeline
from rules.services.conflicts import merge_document, merge_rule
from rules.services.pipelines import change_pipeline

MOVES = ("up", "down", "top", "end")


class Unconfirmed(Conflict):
    """The change is made once `question` comes back as `confirmed`, if it still holds."""

    def __init__(self, rule: Rule, warnings: list[str]) -> None:
        super().__init__(" ".join([*warnings, "Confirm the change."]), "unconfirmed")
        self.rule, self.warnings = rule, warnings
        self.question = {"rule": to_data(rule), "warnings": warnings}


def edit_document(pipeline: Pipeline, seen: Values, mine: Values, note: str = "") -> Pipeline:
    """Save what differs in `mine` from `seen`. Raises EditConflict."""
    return change_pipeline(pipeline, lambda now: merge_document(seen, mine, now.document), note)


def add_rule(pipeline: Pipeline, rule: Rule) -> Pipeline:
    def edit(now: Pipeline) -> Document:
        return replace(now.document, rules=[*now.document.rules, rule])

    return change_pipeline(pipeline, edit)


def edit_rule(pipeline: Pipeline, rule_id: str, seen: Values, mine: Rule) -> Pipeline:
    """Save what differs in `mine` from `seen`. Raises EditConflict."""

    def edit(now: Pipeline, rules: list[Rule], position: int) -> None:
        before = rules[position]
        rules[position] = after = merge_rule(seen, mine, before)
        # The form has no place for the names that fields keep from renamed columns.
        if isinstance(before, LookupRule) and isinstance(after, LookupRule) and not after.output:
            names = before.output_names if before.lookup == after.lookup else {}
            rules[position] = replace(after, output_names=names)

    return _change_rules(pipeline, rule_id, edit)


def switch_rule(pipeline: Pipeline, rule_id: str, enabled: bool, confirmed: Any = None) -> Pipeline:
    def edit(now: Pipeline, rules: list[Rule], position: int) -> None:
        rule = rules[position]
        rules[position] = replace(rule, enabled=enabled)
        _ask(rule, _warnings(now, rules), confirmed)

    return _change_rules(pipeline, rule_id, edit)


def move_rule(pipeline: Pipeline, rule_id: str, move: str, confirmed: Any = None) -> Pipeline:
    def edit(now: Pipeline, rules: list[Rule], position: int) -> None:
        places = dict(zip(MOVES, (max(position - 1, 0), position + 1, 0, len(rules)), strict=True))
        rules.insert(places[move], rule := rules.pop(position))
        _ask(rule, _warnings(now, rules), confirmed)

    return _change_rules(pipeline, rule_id, edit)


def duplicate_rule(pipeline: Pipeline, rule_id: str) -> Pipeline:
    def edit(now: Pipeline, rules: list[Rule], position: int) -> None:
        rule = rules[position]
        rules.insert(position + 1, replace(rule, name=f"{rule.name[:190]} (copy)"))

    return _change_rules(pipeline, rule_id, edit)


def delete_rule(pipeline: Pipeline, rule_id: str, confirmed: Any = None) -> Pipeline:
    def edit(now: Pipeline, rules: list[Rule], position: int) -> None:
        rule = rules.pop(position)
        _ask(rule, _warnings(now, rules), confirmed, always=True)

    return _change_rules(pipeline, rule_id, edit)


def _change_rules(
    pipeline: Pipeline, rule_id: str, edit: Callable[[Pipeline, list[Rule], int], None]
) -> Pipeline:
    """`edit` changes the list of rules in place, and is told where the rule is in it."""

    def edited(now: Pipeline) -> Document:
        document = now.document
        edit(now, document.rules, now.position_of(rule_id))
        return document

    return change_pipeline(pipeline, edited)


def _ask(rule: Rule, warnings: list[str], confirmed: Any, always: bool = False) -> None:
    unconfirmed = Unconfirmed(rule, warnings)
    if (warnings or always) and confirmed != unconfirmed.question:
        raise unconfirmed


def _warnings(pipeline: Pipeline, rules: list[Rule]) -> list[str]:
    """One for each field that a rule gets from an earlier one now, and would not in `rules`."""
    rows = pipeline.rules.select_related("lookup__active")
    lookups = (row.lookup for row in rows)
    columns = {each.name: each.active.names for each in lookups if each and each.active}

    def written_by(rule: Rule) -> list[str]:
        if isinstance(rule, LookupRule):
            return [output.field for output in rule.outputs_from(columns.get(rule.lookup, []))]
        return [output.field for output in rule.outputs]

    before = field_sources(pipeline.document.rules, written_by)
    return [
        f"{quoted(reader)} reads the field {quoted(field)}, which {quoted(writer)} would no longer "
        "write before it."
        for (reader, field), source in field_sources(rules, written_by).items()
        if not source and (writer := before.get((reader, field)))
    ]
