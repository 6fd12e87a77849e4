"""What each type of rule gives the plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import msgspec

from lookupsite.engine.columns.arrays import Array, Mask
from lookupsite.engine.matching.inputs import Unreadable
from lookupsite.engine.matching.probes import Probes
from lookupsite.engine.steps.fields import Fields, Written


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
    """What a lookup rule found. Where the inputs hold lists, `probes` are their elements."""

    probes: Probes
    of_record: Array  # each record's probe, or with lists the owner of its probes
    owners: Array | None
    matched: Mask  # these two go by `of_record`...
    ambiguous: Mask
    hit: Mask  # ...and these three by probe
    tied: Mask
    real: list[Mask]  # for each output
    explicit: bool  # the rule names its outputs


@dataclass(frozen=True)
class Effect:
    active: Mask | None
    writes: Sequence[Written] = ()
    lookups: Lookups | None = None
    drops: bool = False
    unreadable: Sequence[Unreadable] = ()


class Step(Protocol):
    def apply(self, fields: Fields, active: Mask | None) -> Effect:
        """Apply the rule to the active records, which with None are all."""
