"""`Step`, which each rule type subclasses, and what a step tells the plan."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeAlias, TypeVar

import msgspec

from lookupsite.engine.columns.arrays import Array, Mask
from lookupsite.engine.columns.codes import pick
from lookupsite.engine.documents.document import BaseRule, Document
from lookupsite.engine.matching.inputs import Input, Unreadable
from lookupsite.engine.matching.queries import Queries
from lookupsite.engine.matching.version_table import Tables
from lookupsite.engine.steps.fields import Fields, Written
from lookupsite.engine.values.decimals import Decimals

R = TypeVar("R", bound=BaseRule)
# Direct spend in decimal text, by the first row of a split's table that names the receiver.
Spend: TypeAlias = dict[int, str]


class Counts(msgspec.Struct):
    name: str
    matched: int = 0
    unmatched: int = 0
    skipped: int = 0
    ambiguous: int = 0
    applied: int = 0
    unreadable: int = 0

    def add(self, other: "Counts") -> None:
        for count in self.__struct_fields__[1:]:
            setattr(self, count, getattr(self, count) + getattr(other, count))


@dataclass(frozen=True)
class Lookups:
    """What a lookup rule found. Where the inputs hold lists, `queries` are their elements."""

    queries: Queries
    of_record: Array  # each record's query, or with lists the owner of its queries
    owners: Array | None
    matched: Mask  # these two go by `of_record`...
    ambiguous: Mask
    hit: Mask  # ...and these three by query
    tied: Mask
    real: list[Mask]  # for each output
    explicit: bool  # the rule names its outputs


@dataclass(frozen=True)
class Split:
    sources: Array  # for each record after the split, its position before
    rows: Array  # and its row of the table, or -1
    shares: Decimals  # of those that have a row
    amounts: Sequence[Written]


@dataclass(frozen=True)
class Effect:
    """What a step did. After a split it goes by the new records, but `unreadable` by the old."""

    active: Mask | None
    writes: Sequence[Written] = ()
    lookups: Lookups | None = None
    drops: bool = False
    unreadable: Sequence[Unreadable] = ()
    operands: Mapping[str, Input] = field(default_factory=dict)  # of a formula
    split: Split | None = None
    spend: Spend | None = None

    def at(self, records: Array) -> "Effect":
        """What is still needed of it once a later rule has split the records."""
        found = self.lookups
        return Effect(
            None if self.active is None else pick(self.active, records),
            [written.at(records) for written in self.writes],
            found and replace(found, of_record=pick(found.of_record, records)),
            self.drops,
            spend=self.spend,
        )


class SplitPart(msgspec.Struct):
    share: str
    values: dict[str, str]  # that the rule wrote to it


class RuleReport(msgspec.Struct):
    name: str
    outcome: str
    version: int | None = None
    row: dict[str, str] | None = None
    reason: str = ""
    lookup: str | None = None
    inputs: list[str] = []
    losers: list[dict[str, str]] = []  # with pick: all, the other rows that were taken
    operands: dict[str, str] = {}  # of a formula
    parts: list[SplitPart] = []  # of a split


class Step(ABC, Generic[R]):
    """A rule made ready to run. Making one raises a Refusal if the rule cannot work."""

    notices: Sequence[str] = ()  # for the summary of a run

    def __init__(self, rule: R, document: Document, tables: Tables) -> None:
        self.rule, self.outputs = rule, rule.outputs

    @classmethod
    def resolve(cls, rule: R, document: Document, tables: Tables) -> R:
        """Check a rule that is being saved, and fill in what it leaves open."""
        cls(rule, document, tables)
        return rule

    @abstractmethod
    def apply(self, fields: Fields, active: Mask | None) -> Effect:
        """Apply the rule to the active records, which with None are all."""

    def blank_report(self) -> RuleReport:
        return RuleReport(self.rule.name, "skipped")

    def explain(self, report: RuleReport, effect: Effect, record: int) -> str:
        """Fill in the report of an active record, and say what happened to it, writes apart."""
        report.outcome = "applied"
        return "The record is dropped." if effect.drops else ""
