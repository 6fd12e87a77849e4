"""Counting what a run left unmatched."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text, lengths, to_mask
from lookupsite.engine.columns.hash_index import first_rows, join_keys, number_groups
from lookupsite.engine.documents.document import is_split
from lookupsite.engine.plan import Outcome
from lookupsite.engine.steps.base import Effect, Lookups
from lookupsite.engine.steps.fields import is_filled

MOST_VALUES = 10_000
_HELD_VALUES = 200_000
_HELD_BYTES = 16 << 20
_HELD_PIECES = 1000  # a stream may bring one value at a time


class StoredTally(msgspec.Struct, array_like=True):
    sizes: bytes
    keys: bytes
    rows: bytes
    weights: bytes
    approximate: bool


class Tally:
    """Adds up rows and weights by key. Past MOST_VALUES keys, the smallest are dropped."""

    def __init__(self) -> None:
        self.approximate = False
        self._held: list[tuple[Text, Array, Array]] = [(arrays.blanks(0), np.zeros(0), np.zeros(0))]
        self._values = self._bytes = 0

    def add(self, keys: Text, rows: Array, weights: Array) -> None:
        self._held.append((keys, rows, weights))
        self._values += len(keys)
        self._bytes += len(arrays.content(keys))
        if (
            self._values > _HELD_VALUES
            or self._bytes > _HELD_BYTES
            or len(self._held) > _HELD_PIECES
        ):
            held = self.largest()
            self._held, self._values, self._bytes = [held], 0, 0

    def add_stored(self, stored: StoredTally) -> None:
        offsets = np.append(0, np.frombuffer(stored.sizes, np.int32).cumsum())
        self.approximate |= stored.approximate
        self.add(
            arrays.text_of(offsets, stored.keys),
            np.frombuffer(stored.rows),
            np.frombuffer(stored.weights),
        )

    def stored(self) -> StoredTally:
        keys, rows, weights = self.largest()
        sizes = arrays.lengths(keys).astype(np.int32)
        text = arrays.content(keys).tobytes()
        return StoredTally(
            sizes.tobytes(), text, rows.tobytes(), weights.tobytes(), self.approximate
        )

    def largest(self) -> tuple[Text, Array, Array]:
        """By weight, then by rows, then in the order in which they came."""
        pieces, counts, amounts = zip(*self._held, strict=True)
        keys = arrays.concat(list(pieces))
        leaders, groups = number_groups(first_rows(keys))
        rows, weights = (
            np.bincount(groups, np.concatenate(each)).astype(float) for each in (counts, amounts)
        )
        chosen = np.arange(len(leaders))
        if len(chosen) > MOST_VALUES:
            scores = weights if weights.any() else rows
            floor = np.partition(scores, -MOST_VALUES)[-MOST_VALUES]
            chosen = np.append((scores > floor).nonzero()[0], (scores == floor).nonzero()[0])[
                :MOST_VALUES
            ]
        chosen = chosen[np.lexsort((-rows[chosen], -weights[chosen]))]
        sizes = arrays.lengths(keys)[leaders[chosen]]
        chosen = chosen[sizes.cumsum() <= _HELD_BYTES // 2]
        self.approximate |= len(chosen) < len(leaders)
        return arrays.take(keys, leaders[chosen]), rows[chosen], weights[chosen]


class Share(msgspec.Struct):
    rows: int = 0
    weight: float = 0.0

    def add(self, other: "Share") -> None:
        self.rows += other.rows
        self.weight += other.weight


class Misses:
    def __init__(self) -> None:
        self.unmatched: defaultdict[int, Tally] = defaultdict(Tally)
        self.ambiguous: defaultdict[int, Tally] = defaultdict(Tally)
        self.coverage: defaultdict[str, Share] = defaultdict(Share)
        self.total_weight = 0.0
        self.has_weight = False

    def add(self, outcome: Outcome) -> None:
        weights = outcome.weights()
        self.has_weight = self.has_weight or outcome.has_weight()
        kept = np.ones(outcome.fields.size, bool) if outcome.kept is None else outcome.kept
        self.total_weight += _share(kept, weights).weight
        mapped = _mapped(outcome)
        for name in _fields_to_map(outcome):
            self.coverage[name].add(_share(mapped[name] & kept, weights))
        for number, effect in outcome.effects.items():
            if not (found := effect.lookups):
                continue
            reached = kept if effect.active is None else kept & effect.active
            if (lacking := _lacking(found)).any():
                listed = reached & _left_open(outcome, number, mapped)
                _tally(self.unmatched[number], found, lacking, listed, weights)
            if found.tied.any():
                _tally(self.ambiguous[number], found, found.tied, reached, weights)


def records_missing(outcome: Outcome, rule: int, values: Sequence[str]) -> Mask:
    """The records that are counted for one of a rule's unmatched values."""
    if (effect := outcome.effects.get(rule)) is None or (found := effect.lookups) is None:
        return np.zeros(outcome.fields.size, bool)
    lacking = _lacking(found).nonzero()[0]
    pairs = zip(found.queries.cells(lacking), values, strict=True)
    same = np.all([to_mask(pc.equal(cells, value)) for cells, value in pairs], axis=0)
    return _records_of(effect, found, lacking[same]) & _left_open(outcome, rule, _mapped(outcome))


def records_with_empty_value(outcome: Outcome, rule: int) -> Mask:
    """The records in which the rule had nothing to look up."""
    if (effect := outcome.effects.get(rule)) is None or (found := effect.lookups) is None:
        return np.zeros(outcome.fields.size, bool)
    missed = (~found.hit).nonzero()[0]
    empty = np.any([lengths(cells) == 0 for cells in found.queries.cells(missed)], axis=0)
    return _records_of(effect, found, missed[empty])


def _records_of(effect: Effect, found: Lookups, queries: Array) -> Mask:
    records = np.isin(found.of_record, queries if found.owners is None else found.owners[queries])
    return records if effect.active is None else records & effect.active


def _falls_short(found: Lookups, blanks: Sequence[Mask]) -> Mask:
    """One blank among named outputs is a miss. A whole row is seldom full, so it takes all."""
    return np.asarray((np.logical_or if found.explicit else np.logical_and).reduce(blanks))


def _lacking(found: Lookups) -> Mask:
    """The queries that found no row, or a blank one."""
    blanks = [~real for real in found.real]
    return ~found.hit | _falls_short(found, blanks) if blanks else ~found.hit


def _splits(outcome: Outcome, number: int) -> bool:
    return is_split(outcome.plan.document.rules[number])


def _fields_to_map(outcome: Outcome) -> dict[str, None]:
    """Of a split's outputs, only the first is one that every record should end up with."""
    return {
        written.name: None
        for number, effect in outcome.effects.items()
        if effect.lookups
        for written in (effect.writes[:1] if _splits(outcome, number) else effect.writes)
    }


def _left_open(outcome: Outcome, number: int, mapped: dict[str, Mask]) -> Mask:
    """The records in which no other rule made up for this one."""
    effect, splits = outcome.effects[number], _splits(outcome, number)
    assert effect.lookups
    blanks = [~(written.real | mapped[written.name]) for written in effect.writes]
    if not blanks:
        return np.full(outcome.fields.size, not splits)
    short = _falls_short(effect.lookups, blanks)
    # A record that a split leaves whole lacks nothing, once it says whose it is.
    return np.where(outcome.matched(number), short, blanks[0]) if splits else short


def _share(records: Mask, weights: Array | None) -> Share:
    return Share(
        int(np.count_nonzero(records)),
        0.0 if weights is None else float(np.einsum("i,i", weights, records)),
    )


def _mapped(outcome: Outcome) -> dict[str, Mask]:
    """For each written field, the records in which it ends up neither a default nor a blank."""
    nobody = np.zeros(outcome.fields.size, bool)
    mapped: dict[str, Mask] = {}
    looked_up: dict[str, Mask] = {}
    touched: dict[str, Mask] = {}
    tried: dict[str, Mask] = {}  # a rule wrote to it, or a lookup was to replace it
    for number, effect in outcome.effects.items():
        for written in effect.writes:
            name, before = written.name, mapped.get(written.name, nobody)
            wrote = written.column.present
            if (
                written.blocked is not None
            ):  # what the file had there counts, but a default does not
                before = before | (written.blocked & ~touched.get(name, nobody))
            elif _splits(outcome, number):  # a record that stays whole keeps what it came with
                given = outcome.fields.read(name)
                filled = is_filled(given).take(given.column.codes)
                before = before | (filled & ~tried.get(name, nobody))
            elif effect.lookups:  # it was to replace the value, and only another lookup's may stand
                stands = nobody if _reads(effect.lookups, name) else looked_up.get(name, nobody)
                before = before & (stands if effect.active is None else stands | ~effect.active)
                reached = ~nobody if effect.active is None else effect.active
                tried[name] = reached | tried.get(name, nobody)
            mapped[name] = (wrote & written.real) | (before & ~wrote)
            looked_up[name] = (
                wrote | looked_up.get(name, nobody)
                if effect.lookups
                else looked_up.get(name, nobody) & ~wrote
            )
            touched[name] = wrote | touched.get(name, nobody)
            tried[name] = wrote | tried.get(name, nobody)
    return mapped


def _reads(found: Lookups, name: str) -> bool:
    return any(given.name == name for given in found.queries.inputs)


def _tally(
    tally: Tally, found: Lookups, queries: Mask, records: Mask, weights: Array | None
) -> None:
    chosen = records.nonzero()[0]
    owners, size = found.of_record[chosen], len(found.matched)
    rows = np.bincount(owners, minlength=size)
    amounts = np.zeros(size) if weights is None else np.bincount(owners, weights[chosen], size)
    if found.owners is not None:
        rows, amounts = rows[found.owners], amounts[found.owners]
    listed = (queries & (rows > 0)).nonzero()[0]
    if len(listed):
        tally.add(join_keys(*found.queries.cells(listed)), rows[listed], amounts[listed])
