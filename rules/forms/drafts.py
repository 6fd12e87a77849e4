"""A rule as its form holds it: all text, and perhaps unfinished.

Each control is named by its path, such as `when.items.1.op`. The browser sends them all back with
every change, so the server keeps nothing between requests.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

import msgspec
from django.http import QueryDict
from msgspec import Struct, field

from lookupsite.errors import Refusal
from rules.engine.conditions import CONDITIONS

T = TypeVar("T")
LIST_OPS = [name for name, condition in CONDITIONS.items() if condition.takes == "many"]
_LISTS_OF_WORDS = ("values", "names")
_LONGEST_PATH = 200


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
    field: str = ""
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


class FilteredDraft(Struct):
    when: FilterDraft = field(default_factory=lambda: FilterDraft(mode="all"))


class SettingsDraft(FilteredDraft):
    aliases: list[AliasDraft] = []


class RuleDraft(FilteredDraft):
    type: Literal["lookup", "extract", "set", "drop"] = "lookup"
    name: str = ""
    description: str = ""
    lookup: str = ""
    version: str = ""
    match: list[MatchDraft] = []
    pick: str = "best"
    output: list[OutputDraft] = []
    source: str = ""
    how: Literal["json_key", "pattern"] = "json_key"
    part: str = ""  # the key or the pattern
    target: OutputDraft = field(default_factory=OutputDraft)  # of `extract` and `set`


# By the verb of a button, and the list that it adds to.
_NEW_PARTS: dict[tuple[str, str], Callable[[], Struct]] = {
    ("condition", "items"): FilterDraft,
    ("group", "items"): lambda: FilterDraft(mode="any", items=[FilterDraft()]),
    ("match", "match"): MatchDraft,
    ("constant", "match"): lambda: MatchDraft(is_constant=True),
    ("output", "output"): OutputDraft,
    ("alias", "aliases"): AliasDraft,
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
