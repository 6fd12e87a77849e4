"""How the same records come out of two plans."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow.compute as pc
from msgspec import field

from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array, Mask, Text
from lookupsite.tabular.blocks import result_column
from rules.engine.plan import Outcome

MOST_EXAMPLES = 5
_CANDIDATES = 100  # in a block, for examples that differ from each other
_LONGEST = 200


class Difference(msgspec.Struct):
    field: str
    before: str
    after: str


class Example(msgspec.Struct):
    line: int
    weight: float | None
    values: list[str]  # that were looked up
    differences: list[Difference]


class Group(msgspec.Struct):
    records: int = 0
    weight: float | None = None
    examples: list[Example] = []


class Effect(msgspec.Struct):
    """A record counts once: as lost if it loses any match, else as gained, else as changed."""

    records: int = 0
    weight: float | None = None
    weight_field: str | None = None
    changed: Group = field(default_factory=Group)
    gained: Group = field(default_factory=Group)
    lost: Group = field(default_factory=Group)


def compare(effect: Effect, before: Outcome, after: Outcome, rules: Sequence[int]) -> None:
    """Add one block to `effect`. Examples show the values of `rules`, whose table differs."""
    size, weights = before.fields.size, before.weights()
    everyone = np.ones(size, bool)
    kept = [everyone if each.kept is None else each.kept for each in (before, after)]
    cells = _differing_cells(before, after)
    if (kept[0] != kept[1]).any():
        cells["(the record)"] = [arrays.take(arrays.texts(["dropped", "kept"]), k) for k in kept]
    changed = gained = lost = ~everyone
    for old, new in cells.values():
        changed = changed | arrays.to_mask(pc.not_equal(old, new))
    for rule in (rule for rule, each in before.effects.items() if each.lookups):
        (had, missed), (has, misses) = _found(before, rule), _found(after, rule)
        gained, lost = gained | (missed & has), lost | (had & misses)
    present, gained = kept[0] | kept[1], gained & kept[1]  # a dropped record has gained nothing
    _count(effect, present, weights)
    effect.weight_field = None if weights is None else before.plan.document.weight
    for group, records in (
        (effect.lost, lost & present),
        (effect.gained, gained & ~lost & present),
        (effect.changed, changed & ~gained & ~lost & present),
    ):
        _count(group, records, weights)
        chosen = records.nonzero()[0]
        if weights is not None:
            chosen = chosen[np.argsort(-weights[chosen], kind="stable")]
        found = [_example(before, rules, cells, weights, int(n)) for n in chosen[:_CANDIDATES]]
        group.examples = _heaviest([*group.examples, *found])


def _count(total: Effect | Group, records: Mask, weights: Array | None) -> None:
    total.records += int(records.sum())
    if weights is not None:
        total.weight = (total.weight or 0.0) + float(weights[records].sum())


def _found(outcome: Outcome, rule: int) -> tuple[Mask, Mask]:
    """The records that the rule matched, and those that it looked for in vain."""
    matched, active = outcome.matched(rule), outcome.effects[rule].active
    return matched, ~matched if active is None else active & ~matched


def _differing_cells(before: Outcome, after: Outcome) -> dict[str, list[Text]]:
    block, changes = before.fields.block, [replace(o.changes, kept=None) for o in (before, after)]
    cells = {}
    for name in {**changes[0].written, **changes[1].written}:
        old, new = (
            result_column(block, each, name).cells()
            if name in each.written or name in block.names
            else arrays.blanks(block.size)
            for each in changes
        )
        if not old.equals(new):
            cells[name] = [old, new]
    return cells


def _example(
    before: Outcome,
    rules: Sequence[int],
    cells: dict[str, list[Text]],
    weights: Array | None,
    record: int,
) -> Example:
    lookups = (before.effects[rule].lookups for rule in rules if rule in before.effects)
    values: dict[str, None] = {}
    for found in filter(None, lookups):
        owner = found.of_record[record]
        probes = np.array([owner]) if found.owners is None else (found.owners == owner).nonzero()[0]
        values |= {_shown(cell): None for each in found.probes.cells(probes[:3]) for cell in each}
    return Example(
        int(before.fields.block.lines[record]),
        None if weights is None else float(weights[record]),
        list(values),
        [
            Difference(_shown(name), _shown(old[record]), _shown(new[record]))
            for name, (old, new) in cells.items()
            if old[record] != new[record]
        ],
    )


def _heaviest(examples: list[Example]) -> list[Example]:
    distinct: dict[tuple[str, ...], Example] = {}
    for example in sorted(examples, key=lambda each: -(each.weight or 0)):
        distinct.setdefault(tuple(example.values), example)
    return list(distinct.values())[:MOST_EXAMPLES]


def _shown(cell: object) -> str:
    """PostgreSQL stores no null character."""
    return str(cell)[:_LONGEST].replace("\0", "\ufffd")
