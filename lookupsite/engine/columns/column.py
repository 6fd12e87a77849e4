"""A field of many records, in which a value that repeats can be held once."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lookupsite.engine.columns.arrays import Array, Mask, Text, concat, take, texts
from lookupsite.engine.columns.codes import pick
from lookupsite.engine.columns.hash_index import first_rows, number_groups

# What a value is. ABSENT is a field that a record lacks, or that no rule wrote.
# A LIST or an OBJECT is held as its JSON text.
ABSENT, NULL, TEXT, NUMBER, BOOLEAN, DATE, DATETIME, LIST, OBJECT = range(9)
KIND_OF_TYPE = {
    "text": TEXT,
    "ip": TEXT,
    "number": NUMBER,
    "boolean": BOOLEAN,
    "date": DATE,
    "datetime": DATETIME,
}
# In a column's cache: the `Amounts` that a rule wrote it from, or the columns that it pools.
WORKED_OUT, PIECES = "worked out", "pieces"
_TRIAL_CELLS = 1024


@dataclass(slots=True)
class Column:
    values: Text
    kinds: Array  # one for each value
    codes: Array  # for each record, its value's position
    # The values again where their format needs a setting to be read: 1.5 for "1,5".
    normalized: Text | None = None
    # For each value, `FORMAT_BITS` if a rule or a lookup wrote it in a way that is not the file's.
    formats: Array | None = None
    # What has been worked out about the values. A copy made with `replace` starts without it.
    cache: dict[str, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def plain(self) -> Text:
        return self.values if self.normalized is None else self.normalized

    @property
    def present(self) -> Mask:
        """The records that have the field."""
        return pick(self.kinds != ABSENT, self.codes)

    def cells(self) -> Text:
        return take(self.values, self.codes)

    def cell(self, record: int) -> str:
        return str(self.values[int(self.codes[record])].as_py())

    def at(self, records: Array) -> "Column":
        is_mask = records.dtype == bool
        return self.with_codes(self.codes[records] if is_mask else pick(self.codes, records))

    def with_codes(self, codes: Array) -> "Column":
        column = Column(self.values, self.kinds, codes, self.normalized, self.formats)
        column.cache = self.cache
        return column

    def only(self, positions: Array) -> "Column":
        """One record for each of the values at `positions`."""
        normalized = None if self.normalized is None else take(self.normalized, positions)
        codes = np.arange(len(positions), dtype=np.int32)
        return Column(take(self.values, positions), self.kinds[positions], codes, normalized)

    def compacted(self) -> "Column":
        """Without the values that no record has."""
        used, codes = renumbered(self.codes, len(self.values))
        return self if codes is self.codes else self.only(used).at(codes)


def renumbered(codes: Array, count: int) -> tuple[Array, Array]:
    """Which of `count` positions are among `codes`, and the codes as positions in those."""
    is_used = np.zeros(count, bool)
    is_used[codes] = True
    used = is_used.nonzero()[0]
    return used, codes if len(used) == count else pick(is_used.cumsum(dtype=np.int32) - 1, codes)


def _kinds(kind: int, size: int) -> Array:
    return np.frombuffer(bytearray([kind]) * size, np.uint8)


def column_of(cells: Text, kind: int = TEXT) -> Column:
    """One record for each cell, with no search for repeats."""
    codes = np.arange(len(cells), dtype=np.int32)
    return Column(cells, _kinds(kind, len(cells)), codes)


def encode(cells: Text, kind: int = TEXT) -> Column:
    if len(cells) < 2:
        return column_of(cells, kind)
    leaders, codes = number_groups(first_rows(cells))
    values = cells if len(leaders) == len(cells) else take(cells, leaders)
    return Column(values, _kinds(kind, len(values)), codes)


def encode_repeats(cells: Text, kind: int = TEXT) -> Column:
    """`encode`, unless the first cells show that it would find too few repeats to be worth it."""
    if len(cells) > 2 * _TRIAL_CELLS:
        distinct, _ = number_groups(first_rows(cells[:_TRIAL_CELLS]))
        if len(distinct) > 0.95 * _TRIAL_CELLS:
            return column_of(cells, kind)
    return encode(cells, kind)


def constant(value: str, size: int, kind: int = TEXT) -> Column:
    return Column(texts([value]), _kinds(kind, 1), np.zeros(size, np.int32))


NOTHING = constant("", 1, ABSENT)


def pool(columns: list[Column], codes: Array) -> Column:
    """A column whose `codes` count through the values of all `columns`, one after another."""
    normalized = any(column.normalized is not None for column in columns)
    pooled = Column(
        concat([column.values for column in columns]),
        np.concatenate([column.kinds for column in columns]),
        codes,
        concat([column.plain for column in columns]) if normalized else None,
    )
    if any(column.formats is not None for column in columns):
        pooled.formats = np.concatenate(
            [np.zeros_like(c.kinds) if c.formats is None else c.formats for c in columns]
        )
    if any(WORKED_OUT in column.cache or PIECES in column.cache for column in columns):
        pooled.cache[PIECES] = [p for each in columns for p in each.cache.get(PIECES, [each])]
    return pooled


def overlay(under: Column, over: Column) -> Column:
    """`over`, with `under` showing through wherever it is absent."""
    covered = over.present
    if covered.all():
        return over
    return pool([under, over], np.where(covered, over.codes + len(under.values), under.codes))
