"""Between the filter builder and a document's filter."""

import json
import re
from typing import Any

from lookupsite.errors import Refusal
from rules.engine.conditions import CONDITIONS
from rules.engine.document import Filter, Scalar
from rules.forms.constants import shown, typed
from rules.forms.drafts import LIST_OPS, FilterDraft

BARE_OPS = [name for name, condition in CONDITIONS.items() if condition.takes == "none"]
CASELESS_OPS = ("gt", "gte", "lt", "lte", "in_cidr", *BARE_OPS)
_EQUALITY_OPS = ("equals", "not_equals", "in", "not_in")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,8})\.[0-9]{1,6}0*")


def filter_draft(when: Filter | None) -> FilterDraft:
    """The builder always starts with a group."""
    draft = _draft(when) if when else FilterDraft(mode="all")
    return draft if draft.mode else FilterDraft(mode="all", items=[draft])


def filter_data(draft: FilterDraft) -> dict[str, Any] | None:
    """Rows left blank are passed over, and a group of one is that one."""
    if draft.mode:
        items = list(filter(None, map(filter_data, draft.items)))
        return {draft.mode: items} if len(items) > 1 else next(iter(items), None)
    if not draft.field.strip():
        if draft.value or draft.values:
            raise Refusal("A condition of the filter has no field. Choose one.", "unfinished")
        return None
    data: dict[str, Any] = {"field": draft.field.strip(), "op": draft.op}
    if draft.op in LIST_OPS:
        data["value"] = [_typed(value, draft.op) for value in draft.values]
    elif draft.op not in BARE_OPS:
        data["value"] = _typed(draft.value, draft.op)
    if draft.op not in BARE_OPS and not (draft.values if draft.op in LIST_OPS else draft.value):
        raise Refusal(f"The condition on {draft.field} has no value. Type one.", "unfinished")
    return data | {"ignore_case": draft.ignore_case and draft.op not in CASELESS_OPS}


def condition_fields(draft: FilterDraft, path: str = "when") -> dict[str, str]:
    """The field of each condition, by the condition's path."""
    found = {path: draft.field.strip()} if draft.field.strip() else {}
    for number, item in enumerate(draft.items):
        found |= condition_fields(item, f"{path}.items.{number}")
    return found


def _draft(when: Filter) -> FilterDraft:
    if when.field is None:
        items = [_draft(item) for item in when.all or when.any or []]
        return FilterDraft(mode="all" if when.any is None else "any", items=items)
    values = when.value if isinstance(when.value, list) else [when.value]
    draft = FilterDraft(field=when.field, op=when.op or "equals", ignore_case=when.ignore_case)
    draft.values = [_shown(value, draft.op) for value in values if value is not None]
    if draft.op not in LIST_OPS:
        draft.value, draft.values = "".join(draft.values), []
    return draft


def _typed(text: str, op: str) -> Scalar:
    """Nothing is written here, so `0.00` can be a number though it would lose its zeros."""
    return float(text) if op in _EQUALITY_OPS and _DECIMAL.fullmatch(text) else typed(text)


def _shown(value: Scalar, op: str) -> str:
    return shown(value) if _typed(shown(value), op) == value else json.dumps(value)
