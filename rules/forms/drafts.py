"""Drafts: rules, filters and settings as their forms hold them, all text and perhaps unfinished.

Each control is named by its path, such as `when.items.1.op`. The browser sends them all back with
every change, so the server keeps nothing between requests.
"""

import json
import re
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import msgspec
from django.http import QueryDict
from msgspec import Struct, field

from lookupsite.engine.documents.document import RULE_TYPES, Filter, Scalar
from lookupsite.engine.documents.yaml import constant_of
from lookupsite.engine.steps.filters import CONDITIONS
from lookupsite.errors import Refusal

T = TypeVar("T")
LIST_OPS = [name for name, condition in CONDITIONS.items() if condition.takes == "many"]
_LISTS_OF_WORDS = ("values", "names", "amounts")
_LONGEST_PATH = 200
BARE_OPS = [name for name, condition in CONDITIONS.items() if condition.takes == "none"]
CASELESS_OPS = ("gt", "gte", "lt", "lte", "in_cidr", *BARE_OPS)
_EQUALITY_OPS = ("equals", "not_equals", "in", "not_in")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,8})\.[0-9]{1,6}0*")
_QUOTED = re.compile(r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"')


def typed(text: str) -> Scalar:
    """A constant in a text box: `12` is a number, `true` is a boolean, and `"12"` is text."""
    return str(json.loads(text)) if _QUOTED.fullmatch(text) else constant_of(text)


def typed_or_none(text: str) -> Scalar | None:
    return typed(text) if text else None


def shown(value: Scalar | None) -> str:
    """The text that `typed_or_none` reads as `value`."""
    if value is None:
        return ""
    if isinstance(value, str) and typed_or_none(value) == value and value.isprintable():
        return value
    return json.dumps(value, ensure_ascii=False)


class FilterDraft(Struct):
    """A group if it has a `mode`, else a condition."""

    mode: Literal["", "all", "any"] = ""
    items: "list[FilterDraft]" = []
    field: str = ""
    op: str = "equals"
    value: str = ""
    values: list[str] = []  # while `op` takes one value, the rest of a list that was typed
    ignore_case: bool = False

    def __post_init__(self) -> None:
        if self.op in LIST_OPS and self.value:
            self.value, self.values = "", list(dict.fromkeys([self.value, *self.values]))


class MatchDraft(Struct):
    is_constant: bool = False
    is_now: bool = False  # the constant is the present time
    field: str = ""
    guessed_field: str = ""  # while the field is still this, another guess may replace it
    value: str = ""
    op: str = "exact"
    is_op_chosen: bool = False  # by the user, so that no proposal replaces it
    column: str = ""
    end_column: str = ""
    separator: str = "|"
    ignore_case: bool = False
    as_number: bool = False


class OutputDraft(Struct):
    field: str = ""
    column: str = ""  # blank for a constant
    value: str = ""
    default: str = ""
    if_empty: bool = False


class AliasDraft(Struct):
    field: str = ""
    names: list[str] = []


class TypeDraft(Struct):
    field: str = ""
    type: str = "number"


class FilteredDraft(Struct):
    when: FilterDraft = field(default_factory=lambda: FilterDraft(mode="all"))


class SettingsDraft(FilteredDraft):
    aliases: list[AliasDraft] = []
    types: list[TypeDraft] = []


class RuleDraft(FilteredDraft):
    type: str = "lookup"
    name: str = ""
    description: str = ""
    lookup: str = ""
    version: str = ""
    match: list[MatchDraft] = []
    pick: str = "best"
    output: list[OutputDraft] = []
    amounts: list[str] = []
    basis: Literal["even", "column", "spend"] = "even"  # of a split's shares
    share: str = ""
    share_by: str = ""
    split_places: str = ""
    writes: Literal["value", "formula"] = "value"
    formula: str = ""
    places: str = ""
    source: str = ""
    how: Literal["json_key", "pattern"] = "json_key"
    part: str = ""  # the key or the pattern
    target: OutputDraft = field(default_factory=OutputDraft)  # of `extract` and `set`

    def __post_init__(self) -> None:
        if self.type not in RULE_TYPES:
            raise ValueError(self.type)

    @property
    def has_formula(self) -> bool:
        return self.type == "set" and self.writes == "formula"


# By the verb of a button, and the list that it adds to.
_NEW_PARTS: dict[tuple[str, str], Callable[[], Struct]] = {
    ("condition", "items"): FilterDraft,
    ("group", "items"): lambda: FilterDraft(mode="any", items=[FilterDraft()]),
    ("match", "match"): MatchDraft,
    ("constant", "match"): lambda: MatchDraft(is_constant=True),
    ("now", "match"): lambda: MatchDraft(True, True, op="range", is_op_chosen=True),
    ("output", "output"): OutputDraft,
    ("alias", "aliases"): AliasDraft,
    ("type", "types"): TypeDraft,
}


def read_draft(posted: QueryDict, kind: type[T]) -> T:
    tree: dict[str, Any] = {}
    try:
        for name, values in posted.lists():
            *parents, key = name[:_LONGEST_PATH].split(".")
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[key] = list(filter(None, values)) if key in _LISTS_OF_WORDS else values[-1]
        return msgspec.convert(_with_lists(tree), kind, strict=False)
    except (msgspec.ValidationError, AttributeError, TypeError):
        raise _out_of_date() from None


def part_at(draft: Any, path: str) -> Any:
    for step in path.split("."):
        if isinstance(draft, list) and step in map(str, range(len(draft))):
            draft = draft[int(step)]
        elif step in getattr(draft, "__struct_fields__", ()):
            draft = getattr(draft, step)
        else:
            raise _out_of_date()
    return draft


def reshape(draft: FilteredDraft, verb: str, path: str) -> str:
    """Add or remove a part, as a button asks. Gives the path of the part to put the focus on."""
    if verb == "remove":
        parent = path.rpartition(".")[0]
        part, siblings = part_at(draft, path), _list_at(draft, parent)
        siblings[:] = [sibling for sibling in siblings if sibling is not part]
        return parent
    if verb == "condition_op":
        _keep_value(part_at(draft, path.rpartition(".")[0]))
    if new_part := _NEW_PARTS.get((verb, path.rpartition(".")[2])):
        parts = _list_at(draft, path)
        parts.append(new_part())
        return f"{path}.{len(parts) - 1}" + (".items.0" if verb == "group" else "")
    return ""


def _keep_value(condition: Any) -> None:
    """An operator that takes one value starts with the first of a list."""
    if isinstance(condition, FilterDraft) and condition.op not in LIST_OPS and not condition.value:
        condition.value, *condition.values = condition.values or [""]


def _list_at(draft: FilteredDraft, path: str) -> list[Any]:
    if not isinstance(parts := part_at(draft, path), list):
        raise _out_of_date()
    return parts


def _with_lists(tree: Any) -> Any:
    """Branches with numbers for keys are lists. Browsers send controls in page order."""
    if not isinstance(tree, dict):
        return tree
    branches = {key: _with_lists(branch) for key, branch in tree.items()}
    return list(branches.values()) if branches and all(map(str.isdigit, branches)) else branches


def _out_of_date() -> Refusal:
    return Refusal("The form could not be read. Reload the page and try again.")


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
