"""The version tree beside a lookup's rows."""

from dataclasses import dataclass

from enrichment.models import Lookup, LookupVersion

_SHOWN = 10


@dataclass(frozen=True)
class Node:
    version: LookupVersion
    on_trunk: bool  # the active version is it, or comes from it
    branched_from: int | None  # where that is not simply the number before


@dataclass(frozen=True)
class History:
    nodes: list[Node]
    newer: int | None  # values of `before` that lead to the other parts of a long history
    older: int | None


def history_of(lookup: Lookup, shown: LookupVersion, before: str) -> History:
    """The newest versions below the number `before`, or else those around the one shown."""
    tree = list(lookup.versions.values_list("id", "parent", "number"))
    numbers = {id: number for id, _, number in tree}
    trunk = set(lookup.line_to(lookup.active_id))
    start = list(numbers).index(shown.id) // _SHOWN * _SHOWN
    if before.isdecimal():
        start = min(sum(number >= int(before[:10]) for number in numbers.values()), len(tree) - 1)
    versions = lookup.versions.defer("recipe_data", "columns")[start : start + _SHOWN]
    nodes = []
    for version in versions:
        parent = numbers.get(version.parent_id or "")
        branched_from = None if parent == version.number - 1 else parent
        nodes.append(Node(version, version.id in trunk or not parent, branched_from))
    newer = tree[max(start - _SHOWN, 0)][2] + 1 if start else None
    return History(nodes, newer, nodes[-1].version.number if start + _SHOWN < len(tree) else None)
