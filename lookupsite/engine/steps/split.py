"""A lookup rule that splits: a record becomes one for each of its best rows, with a part of each
amount."""

import copy
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from typing import Self

import msgspec
import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.columns.codes import pick
from lookupsite.engine.columns.column import NOTHING, pool
from lookupsite.engine.columns.hash_index import index_keys
from lookupsite.engine.documents.document import Document, LookupRule
from lookupsite.engine.matching.inputs import Input
from lookupsite.engine.matching.version_table import Tables, VersionTable
from lookupsite.engine.names import counted, quoted
from lookupsite.engine.steps.amounts import amount_column, amounts_at
from lookupsite.engine.steps.base import Effect, Lookups, RuleReport, Spend, Split, SplitPart
from lookupsite.engine.steps.fields import Fields, Written
from lookupsite.engine.steps.lookup import MOST_ROWS, LookupStep
from lookupsite.engine.tables.table import Index
from lookupsite.engine.values.decimals import Decimals, apportion, read_amounts, read_plain
from lookupsite.engine.values.numbers import parse_numbers
from lookupsite.engine.values.text import compared, normalize
from lookupsite.errors import Refusal

PLACES = 10  # of a part, unless the rule says
MOST_ADDED = 2_000_000  # to one batch, by all of a pipeline's splits
EXACT = Context(prec=200)  # for sums of amounts


@dataclass(frozen=True)
class _Parts:
    """The records after a split that have a row."""

    positions: Array
    owners: Array  # counted among the records that were split
    sources: Array  # for each of those, its position before the split
    shares: Decimals


class SplitStep(LookupStep):
    spend: Spend | None = None  # of the whole input. With none, a batch is the whole input
    only_surveys = False  # for the first pass, which wants the spend and nothing more

    def __init__(self, rule: LookupRule, document: Document, tables: Tables) -> None:
        super().__init__(rule, document, tables)
        table = self.version.table
        self._shares: Text | None = None
        if rule.share:
            name = self.version.column(rule.share)
            self._shares = table.index(
                ["shares", name, document.decimal],
                lambda: _read_shares(self.version, name, document),
            )["shares"]
        if rule.share_by:
            # A receiver is a value of the first output, and goes by the first row that has it.
            values = self._outputs[0].at(np.arange(table.size))[0].cells()
            self._receivers, self._receiver_of = index_keys(normalize(compared(values, ())))

    @classmethod
    def resolve(cls, rule: LookupRule, document: Document, tables: Tables) -> LookupRule:
        rule = super().resolve(rule, document, tables)
        if not (rule.enabled and rule.share):
            return rule
        return msgspec.structs.replace(rule, share=tables(rule).column(rule.share))

    def knowing(self, spend: Spend | None) -> Self:
        """The step for a run with that direct spend. With None, for the pass that finds it."""
        step = copy.copy(self)
        step.spend, step.only_surveys = spend, spend is None
        return step

    def apply(self, fields: Fields, active: Mask | None) -> Effect:
        found, owners, rows = self._find(inputs := self._inputs(fields), fields.size)
        counts = pick(np.bincount(owners, minlength=len(found.matched)), found.of_record)
        counts = counts if active is None else counts * active
        spend = self._spend_in(fields, counts == 0) if self.rule.share_by else None
        if self.only_surveys:
            return Effect(active, spend=spend)
        unreadable = self._unreadable(inputs, found, active)
        amounts = [fields.read(field) for field in self.rule.amounts]
        unreadable += [u.among(counts > 0) for each in amounts for u in each.unreadable_amounts()]
        if self.rule.share_by:
            spent = fields.read(self.rule.share_by).unreadable_amounts()
            unreadable += [each.among(counts == 0) for each in spent]

        sizes = np.maximum(counts, 1)
        if int(sizes.sum()) - fields.block.size > MOST_ADDED:
            problem = f"Splits would add over the limit of {MOST_ADDED:,} rows to one batch"
            raise Refusal(
                f"{problem} of records. Split fewer records, or among fewer rows.", "limit"
            )
        starts = pick(owners.searchsorted(np.arange(len(found.matched))), found.of_record)
        sources, pairs = arrays.expand(starts, sizes)
        sources, pairs = sources.astype(np.int32), pairs.astype(np.int32)
        pairs[pick(counts == 0, sources)] = len(rows)  # which stands for no row
        parts = self._parts(counts, sources, rows, pairs, spend)
        if len(sources) > fields.size:
            fields.repeat(sources)
        active = None if active is None else pick(active, sources)

        values = [output.at(np.append(rows, -1)) for output in self._outputs]
        writes = self._write(fields, values, pairs, active)
        real = [found.hit & self._all_real(found, owners, each[:-1]) for _, each in values]
        divided = [
            self._divide(fields, field, given, parts)
            for field, given in zip(self.rule.amounts, amounts, strict=True)
            if fields.name_of(field)  # an optional field that the file lacks is not added
        ]
        return Effect(
            active,
            writes,
            replace(found, of_record=pick(found.of_record, sources), real=real),
            unreadable=unreadable,
            split=Split(sources, pick(np.append(rows, -1), pairs), parts.shares, divided),
            spend=spend,
        )

    def explain(self, report: RuleReport, effect: Effect, record: int) -> str:
        reason, split = super().explain(report, effect, record), effect.split
        assert split
        if split.rows[record] < 0:
            return f"{reason} The record stays whole."
        records = (split.sources == split.sources[record]).nonzero()[0]
        shares = split.shares.take((split.rows >= 0).cumsum()[records] - 1)
        shown = records[:MOST_ROWS]
        rows = self.version.table.rows(split.rows[shown])
        report.row, *report.losers = rows
        report.parts = [
            SplitPart(share, {w.name: w.column.cell(n) for w in (*effect.writes, *split.amounts)})
            for n, share in zip(shown.tolist(), shares.text(0).to_pylist(), strict=False)
        ]
        if len(records) == 1:
            return "One row is best, so it gets the whole record."
        listed = " : ".join(part.share for part in report.parts) + " : …" * (
            len(records) > len(shown)
        )
        basis = (
            f"by the direct spend in {self.rule.share_by}, {listed}"
            if self.rule.share_by
            else f"by {self.rule.share}, {listed}"
        )
        is_even = len({part.share for part in report.parts}) == 1 and len(records) == len(shown)
        manner = "evenly" if is_even or not (self.rule.share or self.rule.share_by) else basis
        return f"The record is split into {counted(len(records), 'part')}, {manner}."

    def _find(self, inputs: list[Input], records: int) -> tuple[Lookups, Array, Array]:
        """With each distinct input's rows, as pairs. A list has the rows of all its elements."""
        queries, of_record, elements = self._queries(inputs, records)
        owners, rows = self.matcher.pick_tied(queries)
        matched = hit = np.bincount(owners, minlength=queries.size) > 0
        if elements:
            size = max(self.version.table.size, 1)
            owners, rows = np.divmod(arrays.distinct(elements.owners[owners] * size + rows), size)
            matched = np.bincount(owners, minlength=len(elements.counts)) > 0
        found = Lookups(
            queries=queries,
            of_record=of_record,
            owners=elements.owners if elements else None,
            matched=matched,
            ambiguous=np.zeros_like(matched),
            hit=hit,
            tied=np.zeros_like(hit),
            real=[],
            explicit=bool(self.rule.output),
        )
        return found, owners, rows

    @staticmethod
    def _all_real(found: Lookups, owners: Array, real: Mask) -> Mask:
        """The queries none of whose rows is blank."""
        full = np.bincount(owners[~real], minlength=len(found.matched)) == 0
        return np.asarray(full if found.owners is None else full[found.owners])

    def _parts(
        self, counts: Array, sources: Array, rows: Array, pairs: Array, spend: Spend | None
    ) -> _Parts:
        positions, split = (pairs < len(rows)).nonzero()[0], counts.nonzero()[0]
        owners = np.arange(len(split)).repeat(counts[split])
        shares = self._shares_of(rows, spend if self.spend is None else self.spend)
        shares = shares.take(pairs[positions])
        has_none = np.bincount(owners, shares.signs, len(split)) == 0
        shares.units[0] += has_none[owners]  # which makes them even
        return _Parts(positions, owners, split, shares)

    def _shares_of(self, rows: Array, spend: Spend | None) -> Decimals:
        if self._shares is not None:
            return read_plain(arrays.take(self._shares, rows))
        if spend is None:
            return Decimals(np.ones((1, len(rows)), np.int64), 0)
        receivers, codes = np.unique(self._receiver_of[rows], return_inverse=True)
        sums = read_plain(arrays.texts(spend.get(each, "") for each in receivers.tolist()))
        return sums.only(sums.signs > 0).take(codes)

    def _spend_in(self, fields: Fields, unsplit: Mask) -> Spend:
        """What this batch adds to the direct spend of each receiver."""
        spent, field = fields.read(self.rule.share_by or ""), self.outputs[0].field
        spent.amounts(decisive=True)
        if self.spend is not None or fields.name_of(field) is None:
            return {}
        holder = fields.read(field)
        receivers = np.where(holder.filled, self._receivers.find(holder.text(fold=False)), -1)
        receivers = receivers.take(holder.column.codes)
        counted_in = unsplit & (receivers >= 0)
        records = (counted_in if fields.kept is None else counted_in & fields.kept).nonzero()[0]
        distinct, groups = np.unique(receivers[records], return_inverse=True)
        sums = amounts_at(spent, records).numbers.sum_groups(groups, len(distinct))
        return dict(zip(distinct.tolist(), sums.text(0).to_pylist(), strict=True))

    def _divide(self, fields: Fields, field: str, given: Input, parts: _Parts) -> Written:
        """`given` is the field as it was before the split."""
        amounts = amounts_at(given, parts.sources)
        places = np.maximum(amounts.places, PLACES if self.rule.round is None else self.rule.round)
        numbers, places = apportion(amounts.numbers, places, parts.shares, parts.owners)
        real = np.zeros(fields.size, bool)
        real[parts.positions] = is_valid = amounts.valid.take(parts.owners)
        codes = np.full(fields.size, numbers.size, np.int32)
        codes[parts.positions] = np.where(is_valid, np.arange(numbers.size), numbers.size)
        column = pool([amount_column(numbers, places, fields), NOTHING], codes)
        return fields.write(field, column, real, None, "always")


def add_spend(total: Spend, more: Spend) -> None:
    for receiver, amount in more.items():
        added = EXACT.add(Decimal(total.get(receiver, 0)), Decimal(amount))
        total[receiver] = f"{added.normalize(EXACT):f}"


def _read_shares(version: VersionTable, name: str, document: Document) -> Index:
    """The column in plain digits. It may be percentages, if every cell has the sign."""
    table = version.table
    cells = numerals = compared(table.cells[name], table.empty_values)
    if arrays.to_mask(pc.ends_with(cells, "%")).all():
        numerals = pc.utf8_rtrim(cells, "% ")
    numbers, column = parse_numbers(numerals), table.columns[name]
    if column.type == "number":
        mark = column.format or "."
    else:
        mark = max(numbers.evidence(), default=document.decimal or ".")
    shares = read_amounts(numerals, numbers, mark)
    if (wrong := ~shares.valid | shares.too_long | (shares.numbers.signs < 0)).any():
        cell = cells[row := int(wrong.argmax())].as_py()
        raise Refusal(
            f"Row {row + 1:,} of {version} has {quoted(cell) if cell else 'nothing'} in column "
            f"{quoted(name)}, but a share is a number that is not negative. Correct the cell.",
            "bad_share",
        )
    return {"shares": shares.numbers.text(0)}
