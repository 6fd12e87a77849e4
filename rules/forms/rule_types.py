"""How pages show and edit each rule type. A new one is a class here and a line in `RULE_FORMS`."""

import re
from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from django.utils.html import format_html
from django.utils.safestring import SafeString

from enrichment.models import Lookup
from lookupsite.engine.documents.document import (
    DropRule,
    ExtractRule,
    LookupRule,
    Match,
    Output,
    Rule,
    SetRule,
)
from lookupsite.engine.documents.formulas import FormulaError, parse_formula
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
from rules.sentences import constant_words, field_words, formula_words, lookup_words, output_words
from rules.services.validation import read_rule

R = TypeVar("R", bound=Rule)
Data = dict[str, Any]


class RuleForm(ABC, Generic[R]):
    label: str
    hint: str
    templates: tuple[str, ...] = ()  # its clauses of the form, which types may share
    filter_label, filter_hint = "Only when", "Every record, unless you add a filter."
    filter_lead: str = SafeString("<br>Only when")  # between its sentence and its filter's
    none_applied = "passes the filter"  # in the preview, after "No sample record"
    drops = False

    def fill(self, draft: RuleDraft, rule: R) -> None:
        """Put the rule's own keys into the form. One that writes a single field has a `target`."""
        if rule.outputs:
            draft.target = _output_draft(rule.outputs[0])

    @abstractmethod
    def data(self, draft: RuleDraft) -> Data:
        """The rule's own keys, as a document has them."""

    @abstractmethod
    def default_name(self, draft: RuleDraft) -> str: ...

    @abstractmethod
    def sentence(self, rule: R, lookup: Lookup | None) -> str: ...


class LookupRuleForm(RuleForm[LookupRule]):
    label, hint = "Look up", "a value in a table"
    templates = ("rules/types/_lookup.html",)

    def fill(self, draft: RuleDraft, rule: LookupRule) -> None:
        draft.lookup, draft.version, draft.pick = rule.lookup, shown(rule.version), rule.pick
        draft.match = [_match_draft(match) for match in rule.match]
        draft.output = [_output_draft(output) for output in rule.output]
        draft.amounts, draft.split_places = list(rule.amounts), shown(rule.round)
        draft.share, draft.share_by = rule.share or "", rule.share_by or ""
        draft.basis = "column" if rule.share else "spend" if rule.share_by else "even"

    def data(self, draft: RuleDraft) -> Data:
        lookup = _filled(draft.lookup, "Choose the lookup to look in.")
        if not draft.match:
            raise _unfinished("Add a field to match.")
        return {
            "lookup": lookup,
            "version": typed_or_none(draft.version),
            "match": [_match(match) for match in draft.match],
            "pick": draft.pick,
            "output": [_output(output) for output in draft.output],
        } | (_split(draft) if draft.pick == "split" else {})

    def default_name(self, draft: RuleDraft) -> str:
        written = ", ".join(output.field for output in draft.output if output.field)
        read = ", ".join(match.field for match in draft.match if match.field)
        return f"{written or draft.lookup} from {read or draft.lookup}"

    def sentence(self, rule: LookupRule, lookup: Lookup | None) -> str:
        return lookup_words(rule, lookup)


class ExtractRuleForm(RuleForm[ExtractRule]):
    label, hint = "Extract", "a part of a field"
    templates = ("rules/types/_extract.html", "rules/types/_target.html")

    def fill(self, draft: RuleDraft, rule: ExtractRule) -> None:
        super().fill(draft, rule)
        draft.source, draft.part = rule.source, rule.json_key or rule.pattern or ""
        draft.how = "json_key" if rule.json_key else "pattern"

    def data(self, draft: RuleDraft) -> Data:
        source = _filled(draft.source, "Choose the field to extract from.")
        _filled(
            draft.part, f"Type the {'pattern' if draft.how == 'pattern' else 'key'} to extract."
        )
        default = typed_or_none(draft.target.default)
        return {"from": source, draft.how: draft.part, "default": default} | _target(draft.target)

    def default_name(self, draft: RuleDraft) -> str:
        return f"{draft.target.field} from {draft.source}"

    def sentence(self, rule: ExtractRule, lookup: Lookup | None) -> str:
        kind = "the key" if rule.json_key else "what fits"
        part = constant_words(rule.json_key or rule.pattern)
        source = format_html("{} {} in {}", kind, part, field_words(rule.source))
        return format_html("Set {}", output_words(rule.outputs[0], source))


class SetRuleForm(RuleForm[SetRule]):
    label, hint = "Set", "a field to text or a formula"
    templates = ("rules/types/_target.html",)
    none_applied = "gets this rule"
    takes_value = True  # so the target's clause asks for that, and not for a default

    def fill(self, draft: RuleDraft, rule: SetRule) -> None:
        super().fill(draft, rule)
        if rule.formula is not None:
            draft.writes, draft.formula, draft.places = "formula", rule.formula, shown(rule.round)

    def data(self, draft: RuleDraft) -> Data:
        if not draft.has_formula:
            return _target(draft.target) | {"value": typed(draft.target.value)}
        try:
            parse_formula(formula := _filled(draft.formula, "Type the formula."))
        except FormulaError as error:
            raise Refusal(f"{error.message}.", error.code, **error.details) from None
        default = typed_or_none(draft.target.default)
        own = {"formula": formula, "round": _places(draft.places), "default": default}
        return _target(draft.target) | own

    def default_name(self, draft: RuleDraft) -> str:
        return f"Set {draft.target.field}"

    def sentence(self, rule: SetRule, lookup: Lookup | None) -> str:
        formula = formula_words(rule) if rule.formula else ""
        return format_html("Set {}", output_words(rule.outputs[0], formula))


class DropRuleForm(RuleForm[DropRule]):
    label, hint = "Drop", "unwanted records"
    filter_label, filter_hint, filter_lead = "Drop when", "Say which records go.", " where"
    drops = True

    def data(self, draft: RuleDraft) -> Data:
        if not filter_data(draft.when):
            raise _unfinished("Add a condition that says which records to drop.")
        return {}

    def default_name(self, draft: RuleDraft) -> str:
        return "Drop records"

    def sentence(self, rule: DropRule, lookup: Lookup | None) -> str:
        return "Drop records"


RULE_FORMS: dict[str, RuleForm[Any]] = {
    "lookup": LookupRuleForm(),
    "extract": ExtractRuleForm(),
    "set": SetRuleForm(),
    "drop": DropRuleForm(),
}


def rule_draft(rule: Rule) -> RuleDraft:
    draft = RuleDraft(filter_draft(rule.when), rule.type, rule.name, rule.description)
    RULE_FORMS[rule.type].fill(draft, rule)
    return draft


def rule_of(draft: RuleDraft) -> Rule:
    """The rule that the form describes, checked as one in a document is."""
    form = RULE_FORMS[draft.type]
    data = form.data(draft) | {"type": draft.type, "when": filter_data(draft.when)}
    name = draft.name.strip() or form.default_name(draft)[:200]
    description = draft.description.replace("\r\n", "\n").strip()
    return read_rule(data | {"name": name, "description": description})


def _match_draft(match: Match) -> MatchDraft:
    return MatchDraft(
        is_constant=match.field is None,
        is_now=match.now,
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


def _match(draft: MatchDraft) -> Data:
    data: Data = {"column": draft.column, "op": draft.op}
    if draft.is_now:
        data["now"] = True
    elif draft.is_constant:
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


def _split(draft: RuleDraft) -> Data:
    amounts = list(dict.fromkeys(filter(None, map(str.strip, draft.amounts))))
    data: Data = {"amounts": amounts, "round": _places(draft.split_places)}
    if draft.basis == "column":
        data["share"] = _filled(draft.share, "Choose the column that holds the shares.")
    elif draft.basis == "spend":
        data["share_by"] = _filled(draft.share_by, "Choose the field that holds the spend.")
    return data


def _places(text: str) -> int | None:
    if text.strip() and not re.fullmatch(r"[0-9]{1,4}", text.strip()):
        raise Refusal("Give the decimal places as a whole number, such as 2.")
    return int(text) if text.strip() else None


def _output(draft: OutputDraft) -> Data:
    value = {"column": draft.column} if draft.column else {"value": typed(draft.value)}
    return _target(draft) | value | {"default": typed_or_none(draft.default)}


def _target(draft: OutputDraft) -> Data:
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
