"""A run's totals: exact sums for each group of its result, and how they reconcile to the input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays, spool
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.column import encode
from lookupsite.engine.columns.hash_index import first_rows, join_keys, number_groups
from lookupsite.engine.documents.document import TotalsSpec
from lookupsite.engine.limits import format_size
from lookupsite.engine.matching.inputs import Input, Unreadable
from lookupsite.engine.matching.queries import queries_of
from lookupsite.engine.plan import Outcome
from lookupsite.engine.steps.amounts import amounts_at
from lookupsite.engine.steps.fields import fields_of
from lookupsite.engine.values.decimals import Decimals, concat_decimals, read_plain
from lookupsite.engine.values.text import normalize
from lookupsite.errors import Refusal

MOST_GROUPS, MOST_BYTES = 1_000_000, 128 << 20
_HELD_GROUPS, _HELD_BYTES = 100_000, 16 << 20
_HELD_BATCHES = 1000  # a stream may bring one record at a time, for ever


class Sums(msgspec.Struct):
    """Some records, and the sum of each field over them in decimal text."""

    rows: int
    sums: list[str]


class Group(Sums):
    values: list[str]


class StoredText(msgspec.Struct, array_like=True):
    """Compressed, since saving it in a database makes several copies."""

    slices: list[tuple[int, bytes, bytes]]  # the number of cells, their sizes and their content

    @classmethod
    def of(cls, cells: Text) -> Self:
        pack = partial(pa.compress, codec="zstd", asbytes=True)
        slices = (cells[rows] for rows in spool.row_slices(cells))
        return cls([(len(s), pack(arrays.lengths(s)), pack(arrays.content(s))) for s in slices])

    def cells(self) -> Text:
        def unpacked(count: int, sizes: bytes, content: bytes) -> Text:
            lengths = np.frombuffer(pa.decompress(sizes, 8 * count, "zstd"), np.int64)
            offsets = np.append(0, lengths.cumsum())
            return arrays.text_of(offsets, pa.decompress(content, int(offsets[-1]), "zstd"))

        return _spooled(unpacked(*each) for each in self.slices)


class StoredGroups(msgspec.Struct, array_like=True):
    values: list[StoredText]
    rows: bytes
    sums: list[StoredText]


@dataclass(frozen=True)
class Groups:
    """A table of groups, by column."""

    values: list[Text]
    rows: Array
    sums: list[Decimals]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, page: slice) -> list[Group]:
        shown = self.take(np.arange(*page.indices(len(self))))
        values = [cells.to_pylist() for cells in shown.values]
        sums = [numbers.text().to_pylist() for numbers in shown.sums]
        return [
            Group(rows, [each[n] for each in sums], [each[n] for each in values])
            for n, rows in enumerate(shown.rows.tolist())
        ]

    @classmethod
    def load(cls, stored: StoredGroups) -> Self:
        sums = [read_plain(each.cells()) for each in stored.sums]
        return cls(
            [each.cells() for each in stored.values], np.frombuffer(stored.rows, np.int64), sums
        )

    def stored(self) -> StoredGroups:
        sums = [StoredText.of(each.text()) for each in self.sums]
        return StoredGroups(list(map(StoredText.of, self.values)), self.rows.tobytes(), sums)

    @property
    def total(self) -> Sums:
        return Sums(int(self.rows.sum()), [each.sum().text()[0].as_py() for each in self.sums])

    @property
    def bytes(self) -> int:
        return sum(len(arrays.content(cells)) for cells in self.values)

    def take(self, positions: Array) -> "Groups":
        values = [spool.take_many(cells, positions) for cells in self.values]
        return Groups(values, self.rows[positions], [each.take(positions) for each in self.sums])

    def merged(self) -> "Groups":
        """With one row for all that have the same values."""
        first = first_rows(*self.values) if self.values else np.zeros(len(self), np.int32)
        leaders, groups = number_groups(first)
        if len(leaders) == len(self):
            return self
        rows = np.zeros(len(leaders), np.int64)
        np.add.at(rows, groups, self.rows)
        sums = [each.sum_groups(groups, len(leaders)) for each in self.sums]
        return Groups([spool.take_many(cells, leaders) for cells in self.values], rows, sums)

    def by(self, columns: Sequence[int]) -> "Groups":
        """Grouped again, by only some of the values."""
        return replace(self, values=[self.values[n] for n in columns]).merged().in_order()

    def summing(self, columns: Sequence[int]) -> "Groups":
        return replace(self, sums=[self.sums[n] for n in columns])

    def in_order(self) -> "Groups":
        """The largest first sum first, then the most rows, then by their values."""
        order = np.arange(len(self))
        if self.values:
            keys = join_keys(*self.values).view(pa.large_binary())
            order = arrays.to_numpy(pc.sort_indices(keys), np.int64)
        limbs = -self.sums[0].units[:, order] if self.sums else ()
        return self.take(order[np.lexsort((-self.rows[order], *limbs))])


class GroupSums:
    """Adds up groups as they come, a block or a chunk at a time."""

    def __init__(self, width: int, sums: int) -> None:
        nothing = arrays.blanks(0)
        self._held = [
            Groups([nothing] * width, np.zeros(0, np.int64), [read_plain(nothing)] * sums)
        ]
        self._groups = self._bytes = 0

    def add(self, groups: Groups) -> None:
        self._held.append(groups)
        self._groups, self._bytes = self._groups + len(groups), self._bytes + groups.bytes
        # Merging costs as much as all that is held, so it waits for about as much again.
        merged = self._held[0]
        has_many = self._groups > max(_HELD_GROUPS, len(merged) // 2)
        has_many |= len(self._held) > _HELD_BATCHES
        if has_many or self._bytes > max(_HELD_BYTES, merged.bytes // 2):
            self.result()

    def result(self) -> Groups:
        held = self._held
        merged = Groups(
            [_spooled(each) for each in zip(*(g.values for g in held), strict=True)],
            np.concatenate([groups.rows for groups in held]),
            [concat_decimals(each) for each in zip(*(g.sums for g in held), strict=True)],
        )
        held.clear()
        _release_memory(len(merged))
        merged = merged.merged()
        _release_memory(len(merged))
        self._held, self._groups, self._bytes = [merged], 0, 0
        if len(merged) > MOST_GROUPS or merged.bytes > MOST_BYTES:
            limit = f"{MOST_GROUPS:,} groups, or {format_size(MOST_BYTES)} of their values"
            fix = "Group by fewer fields, or by fields with fewer values."
            raise Refusal(f"The totals are over the limit of {limit}. {fix}", "limit")
        return merged


class StoredTotals(msgspec.Struct):
    """Of a chunk or, with its groups in order, of a run."""

    by: list[str]
    sum: list[str]
    groups: StoredGroups
    dropped: Sums
    input: Sums  # as the records came, before any rule. Rejects are not among them
    in_input: list[bool]  # for each sum: the input had the field, and no rule made it

    @property
    def input_sums(self) -> list[str | None]:
        pairs = zip(self.input.sums, self.in_input, strict=True)
        return [each if is_known else None for each, is_known in pairs]


class Totals:
    """Collects the totals of a chunk from its blocks, or those of a run from its chunks."""

    def __init__(self, spec: TotalsSpec) -> None:
        self._spec, width = spec, len(spec.sum)
        self._groups = GroupSums(len(spec.by), width)
        self._dropped, self._input = GroupSums(0, width), GroupSums(0, width)
        self._in_input = [False] * width

    def add(self, outcome: Outcome) -> list[Unreadable]:
        """Gives the values that could not be added."""
        fields, kept = outcome.fields, outcome.kept
        self._groups.add(groups_of(outcome, self._spec))
        summed = [fields.read(field) for field in self._spec.sum]
        if kept is not None:
            dropped = (~kept).nonzero()[0]
            self._dropped.add(_one_group(len(dropped), [_sum(each, dropped) for each in summed]))
        untouched = fields_of(fields.block, fields.document, fields.inference)
        sums = []
        for number, (field, given) in enumerate(zip(self._spec.sum, summed, strict=True)):
            if untouched.name_of(field) is None:
                sums.append(read_plain(arrays.texts([""])))
                continue
            if fields.rows is not None or given.name in fields.written:
                given = fields.as_read.get(given.name) or untouched.read(field)
            amounts = given.amounts(vital=False)
            counts = np.bincount(given.column.codes, minlength=len(amounts.valid)) * amounts.valid
            self._in_input[number] |= bool(counts.any())
            places = int((amounts.places * (counts > 0)).max(initial=0))
            sums.append(amounts.numbers.sum(counts).rounded(places))
        self._input.add(_one_group(fields.block.size, sums))
        return [u.among(kept) for given in summed for u in given.unreadable_amounts()]

    def add_stored(self, stored: StoredTotals) -> None:
        _release_memory(len(stored.groups.rows) // 8)
        self._groups.add(Groups.load(stored.groups))
        for held, more in ((self._dropped, stored.dropped), (self._input, stored.input)):
            held.add(_one_group(more.rows, [read_plain(arrays.texts([s])) for s in more.sums]))
        self._in_input = list(map(any, zip(self._in_input, stored.in_input, strict=True)))

    def stored(self, in_order: bool = False) -> StoredTotals:
        groups = self._groups.result()
        stored = (groups.in_order() if in_order else groups).stored()
        _release_memory(len(groups))
        return StoredTotals(
            self._spec.by,
            self._spec.sum,
            stored,
            self._dropped.result().total,
            self._input.result().total,
            self._in_input,
        )


def side_by_side(now: Groups, before: Groups) -> Groups:
    """Every group of either, with its rows and sums in `now`, and then the change in each sum."""
    both = GroupSums(len(now.values), 2 * len(now.sums))
    nothing = [each.only(np.zeros(len(before), bool)).rounded(0) for each in before.sums]
    both.add(replace(now, sums=now.sums * 2))
    both.add(Groups(before.values, before.rows * 0, [*nothing, *(-each for each in before.sums)]))
    return both.result()


def groups_of(outcome: Outcome, spec: TotalsSpec) -> Groups:
    """Of the records in a block's result. A group may come more than once."""
    fields, kept = outcome.fields, outcome.kept
    records = np.arange(fields.size) if kept is None else kept.nonzero()[0]
    queries, codes = queries_of([_distinct(fields.read(by)) for by in spec.by], fields.size)
    codes = (codes if kept is None else codes.take(records)).astype(np.intp)
    rows = np.bincount(codes, minlength=queries.size)
    used, sums = rows.nonzero()[0], []
    for given in map(fields.read, spec.sum):
        given.amounts(decisive=True)
        amounts = amounts_at(given, records)
        summed = amounts.numbers.sum_groups(codes, queries.size).take(used)
        # Not the batch's own scale, which values that no record has may have raised.
        sums.append(summed.rounded(int(amounts.places.max(initial=0))))
    return Groups(queries.cells(used), rows[used], sums)


def records_in_group(outcome: Outcome, values: dict[str, str]) -> Mask:
    """The records whose fields have those values."""
    records = np.ones(outcome.fields.size, bool)
    for field, value in values.items():
        given = outcome.fields.read(field)
        same = arrays.to_mask(pc.equal(given.text(fold=False), arrays.texts([value])[0]))
        records &= same.take(given.column.codes)
    return records


def _release_memory(groups: int) -> None:
    """Arrow and the C library each keep what was freed, and neither can use the other's."""
    if groups > _HELD_GROUPS:
        pa.default_memory_pool().release_unused()
        pa.system_memory_pool().release_unused()


def _spooled(pieces: Iterable[Text]) -> Text:
    joined = spool.Spool(_HELD_BYTES // 2)
    for cells in pieces:
        joined.append(cells)
    return joined.finish()


def _distinct(given: Input) -> Input:
    """With each value once. A lookup writes one for each of its queries, and many are the same."""
    values = encode(given.trimmed).at(given.column.codes)
    values.values = normalize(values.values)
    vars(distinct := replace(given, column=values))["trimmed"] = values.values
    return distinct


def _sum(given: Input, records: Array) -> Decimals:
    """An amount that is over the limit adds nothing here, so that its record can be dropped."""
    amounts = given.amounts().take(given.column.codes.take(records))
    return amounts.numbers.sum().rounded(int(amounts.places.max(initial=0)))


def _one_group(rows: int, sums: list[Decimals]) -> Groups:
    return Groups([], np.array([rows]), sums)
