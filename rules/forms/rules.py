"""Between the rule form and a document's rule."""

from collections.abc import Callable
from typing import Any

from lookupsite.engine.documents.document import (
    ExtractRule,
    LookupRule,
    Match,
    Output,
    Rule,
    SetRule,
    to_data,
)
from lookupsite.engine.matching.registry import CASELESS_OPERATORS
from lookupsite.errors import Refusal
from rules.forms.drafts import (
    MatchDraft,
    OutputDraft,
    RuleDraft,
    filter_data,
    filter_draft,
    shown,
    typed,
    typed_or_none,
)
from rules.services.validation import read_rule


def rule_draft(rule: Rule) -> RuleDraft:
    draft = RuleDraft(when=filter_draft(rule.when), type=to_data(rule)["type"], name=rule.name)
    draft.description = rule.description
    match rule:
        case LookupRule():
            draft.lookup, draft.version, draft.pick = rule.lookup, shown(rule.version), rule.pick
            draft.match = [match_draft(match) for match in rule.match]
            draft.output = [_output_draft(output) for output in rule.output]
        case ExtractRule():
            draft.source, draft.part = rule.source, rule.json_key or rule.pattern or ""
            draft.how = "json_key" if rule.json_key else "pattern"
            draft.target = OutputDraft(
                rule.field, default=shown(rule.default), if_empty=rule.write == "if_empty"
            )
        case SetRule():
            draft.target = OutputDraft(
                rule.field, value=shown(rule.value), if_empty=rule.write == "if_empty"
            )
    return draft


def match_draft(match: Match) -> MatchDraft:
    return MatchDraft(
        is_constant=match.field is None,
        field=match.field or "",
        value=shown(match.value),
        op=match.op or "exact",
        is_op_chosen=True,
        column=match.column,
        end_column=match.end_column or "",
        separator=match.separator,
        ignore_case=match.ignore_case,
        as_number=match.as_number,
    )


def rule_of(draft: RuleDraft) -> Rule:
    """The rule that the form describes, checked as one in a document is."""
    data = _PARTS[draft.type](draft) | {"type": draft.type, "when": filter_data(draft.when)}
    if draft.type == "drop" and not data["when"]:
        raise _unfinished("Add a condition that says which records to drop.")
    name = draft.name.strip() or default_name(draft)
    description = draft.description.replace("\r\n", "\n").strip()
    return read_rule(data | {"name": name, "description": description})


def default_name(draft: RuleDraft) -> str:
    written = ", ".join(output.field for output in draft.output if output.field) or draft.lookup
    read = ", ".join(match.field for match in draft.match if match.field) or draft.lookup
    return {
        "lookup": f"{written} from {read}",
        "extract": f"{draft.target.field} from {draft.source}",
        "set": f"Set {draft.target.field}",
        "drop": "Drop records",
    }[draft.type][:200]


def _lookup(draft: RuleDraft) -> dict[str, Any]:
    lookup = _filled(draft.lookup, "Choose the lookup to look in.")
    if not draft.match:
        raise _unfinished("Add a field to match.")
    return {
        "lookup": lookup,
        "version": typed_or_none(draft.version),
        "match": [_match(match) for match in draft.match],
        "pick": draft.pick,
        "output": [_output(output) for output in draft.output],
    }


def _match(draft: MatchDraft) -> dict[str, Any]:
    data: dict[str, Any] = {"column": draft.column, "op": draft.op}
    if draft.is_constant:
        data["value"] = typed(_filled(draft.value, f"Type the constant to find in {draft.column}."))
    else:
        data["field"] = _filled(draft.field, f"Choose the field to match against {draft.column}.")
    if draft.op == "range" and draft.end_column:
        data["end_column"] = draft.end_column
    if draft.op == "one_of":
        data["separator"] = draft.separator
    if draft.op == "exact" and draft.as_number:
        data["as_number"] = True
    return data | {"ignore_case": draft.ignore_case and draft.op not in CASELESS_OPERATORS}


def _output(draft: OutputDraft) -> dict[str, Any]:
    value = {"column": draft.column} if draft.column else {"value": typed(draft.value)}
    return _target(draft) | value | {"default": typed_or_none(draft.default)}


def _extract(draft: RuleDraft) -> dict[str, Any]:
    source = _filled(draft.source, "Choose the field to extract from.")
    _filled(draft.part, f"Type the {'pattern' if draft.how == 'pattern' else 'key'} to extract.")
    default = typed_or_none(draft.target.default)
    return {"from": source, draft.how: draft.part, "default": default} | _target(draft.target)


def _set(draft: RuleDraft) -> dict[str, Any]:
    return _target(draft.target) | {"value": typed(draft.target.value)}


def _target(draft: OutputDraft) -> dict[str, Any]:
    field = _filled(draft.field, "Name the field to update.")
    return {"field": field, "write": "if_empty" if draft.if_empty else "always"}


def _output_draft(output: Output) -> OutputDraft:
    value, default = shown(output.value), shown(output.default)
    return OutputDraft(
        output.field, output.column or "", value, default, output.write == "if_empty"
    )


def _filled(text: str, request: str) -> str:
    if not text.strip():
        raise _unfinished(request)
    return text.strip()


def _unfinished(request: str) -> Refusal:
    return Refusal(request, "unfinished")


_PARTS: dict[str, Callable[[RuleDraft], dict[str, Any]]] = {
    "lookup": _lookup,
    "extract": _extract,
    "set": _set,
    "drop": lambda _: {},
}
