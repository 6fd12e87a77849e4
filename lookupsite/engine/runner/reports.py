"""What a chunk is asked to do, and what it says that it did."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from lookupsite.engine.formats.blocks import ShapeSurvey
from lookupsite.engine.formats.notes import Notes, add_note
from lookupsite.engine.matching.format_inference import InferredFormats
from lookupsite.engine.matching.inputs import Unreadable
from lookupsite.engine.names import quoted
from lookupsite.engine.plan import Outcome
from lookupsite.engine.runner.misses import Misses, Share, StoredTally
from lookupsite.engine.runner.stacks import Stack
from lookupsite.engine.runner.totals import StoredTotals
from lookupsite.engine.steps.base import Counts, Spend


class Assignment(msgspec.Struct, frozen=True):
    """A chunk: the records of one part that start from `start` to before `stop`.

    With a `last_part`, it is all the records of several parts.
    """

    start: int
    stop: int | None
    is_first: bool = False  # of its part
    exact: bool = False  # a record is known to start at `start`
    is_crowded: bool = False  # other chunks keep every worker busy, so threads would gain nothing
    # What other chunks found out about the whole file:
    encoding: str | None = None
    readings: InferredFormats = {}
    as_text: frozenset[str] = frozenset()  # columns whose values are of several types
    part: int = 0
    last_part: int | None = None
    decimals: dict[str, tuple[int, int]] = {}  # the digits and places of amounts that need more
    spend: dict[int, Spend] = {}  # by rule. While one is missing, the chunk only surveys it
    survey: ShapeSurvey | None = None  # of the result. Without it, the chunk guesses from its start
    has_bom: bool = False
    follows_rows: bool = True  # in the result, unless it is the run's first chunk


class Fault(msgspec.Struct):
    problem: str
    code: str
    details: dict[str, Any]
    line: int | None = None
    part: int = 0


class RunCounts(msgspec.Struct):
    """What each chunk counts, and the run adds up."""

    rows_in: int = 0
    rows_added: int = 0
    rows_out: int = 0
    rows_dropped: int = 0
    rows_rejected: int = 0
    rules: list[Counts] = []
    total_weight: float = 0.0
    coverage: dict[str, Share] = {}


class Report(RunCounts):
    """What a chunk counted and found out.

    It is provisional, faults included, until the chunk is known to have started in the right place.
    Lines count from the chunk's own start, or from that of each of its parts.
    """

    part: int = 0  # the first that it read
    part_rows: dict[int, int] = {}
    part_encodings: dict[int, str] = {}
    part_ends: dict[int, int] = {}
    start: int = 0
    end: int = 0
    lines: int = 0
    encoding: str | None = None
    has_bom: bool = False
    readings: InferredFormats = {}
    misfits: set[str] = set()
    decimals: dict[str, tuple[int, int]] = {}
    # Where only a pass over the result tells its columns: those of this chunk, and those that its
    # piece was written with, if it was written.
    survey: ShapeSurvey | None = None
    written_as: ShapeSurvey | None = None
    surveyed: int | None = None  # the rule whose direct spend it added up, writing nothing
    spend: dict[int, Spend] = {}  # what it found if it surveyed, and else what it was told
    fault: Fault | None = None
    size: int = 0  # of its piece of the result
    footer: bytes = b""
    notes: Notes = {}  # of the reader
    unreadable: Notes = {}  # by the start of a notice: who could not read which field as what
    absent: list[str] | None = None  # fields that rules read and no record had, if there were any
    lacks_weight: bool = False
    unmatched: dict[int, StoredTally] = {}
    ambiguous: dict[int, StoredTally] = {}
    totals: StoredTotals | None = None

    def __post_init__(self) -> None:
        # Release 0.1.0 did not store it, and split no rows.
        self.rows_in = self.rows_in or self.rows_out + self.rows_dropped + self.rows_rejected

    def count(
        self,
        stack: Stack,
        outcome: Outcome,
        label_of: Callable[[int], str],
        unsummed: Sequence[Unreadable],
    ) -> None:
        block, size = stack.block, outcome.fields.size
        dropped = 0 if outcome.kept is None else size - int(outcome.kept.sum())
        self.rows_in += block.size + len(block.rejects)
        self.rows_added += size - block.size
        self.rows_out += size - dropped
        self.rows_dropped += dropped
        self.rows_rejected += len(block.rejects)
        for total, counts in zip(self.rules, outcome.counts, strict=True):
            total.add(counts)
        self._note_unreadable(outcome, unsummed, lambda row: label_of(stack.part_at(row)))
        if block.size:
            unseen = outcome.plan.wanted_fields if self.absent is None else self.absent
            self.absent = [field for field in unseen if not outcome.fields.is_in_block(field)]

    def _note_unreadable(
        self, outcome: Outcome, unsummed: Sequence[Unreadable], label_at: Callable[[int], str]
    ) -> None:
        rules = outcome.plan.document.rules
        found = [
            ("The pipeline's filter" if n < 0 else f"Rule {quoted(rules[n].name)}", each)
            for n, unreadable in outcome.unreadable.items()
            for each in unreadable
        ]
        found += [("The weight", each) for each in outcome.unreadable_weights()]
        found += [("The totals", each) for each in unsummed]
        found += [("The types", each) for each in outcome.mistyped]
        # Two conditions on one field name the same records.
        merged: dict[str, Unreadable] = {}
        for who, each in found:
            key = f"{who}: {each.problem}"
            merged[key] = replace(each, records=each.records | merged.get(key, each).records)
        for key, each in merged.items():
            if count := int(each.records.sum()):
                first, rows = int(each.records.argmax()), outcome.fields.rows
                add_note(
                    self.unreadable,
                    key,
                    count,
                    int(outcome.fields.lines[first]),
                    each.given.column.cell(first),
                    label_at(first if rows is None else int(rows[first])),
                )

    def keep(self, misses: Misses) -> None:
        self.total_weight, self.lacks_weight = misses.total_weight, not misses.has_weight
        self.coverage = dict(misses.coverage)
        self.unmatched = {number: tally.stored() for number, tally in misses.unmatched.items()}
        self.ambiguous = {number: tally.stored() for number, tally in misses.ambiguous.items()}
