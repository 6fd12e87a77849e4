"""What a rule would do to the sample records."""

from collections.abc import Iterable

import msgspec
import numpy as np

from lookupsite.tabular.arrays import Array
from rules.engine.document import LookupRule, Rule
from rules.engine.plan import Outcome
from rules.engine.steps.base import Effect
from rules.fields import fields_read
from rules.models import Pipeline
from rules.offers import Offer, better_options
from rules.trials import Trial

# How many examples of each outcome are shown.
_SHOWN = {"matched": 5, "applied": 6, "unmatched": 4, "skipped": 2}


class Example(msgspec.Struct):
    outcome: str
    before: dict[str, str]
    after: dict[str, str]


class Preview(msgspec.Struct):
    records: int
    matched: int = 0
    unmatched: int = 0
    skipped: int = 0
    ambiguous: int = 0
    applied: int = 0
    examples: list[Example] = []
    offers: list[Offer] = []

    @property
    def tried(self) -> int:
        return self.matched + self.unmatched

    @property
    def percent(self) -> int:
        """Rounded down, so that 100 means all."""
        return 100 * self.matched // self.tried


def preview_rule(pipeline: Pipeline, rule: Rule, position: int | None = None) -> Preview:
    trial = Trial(pipeline, rule, position)
    if not trial.block.size:
        trial.plan([trial.rule])  # a bad pattern shows even with no sample
        return Preview(0)
    before, after = trial.run([]), trial.run([trial.rule])
    counts = msgspec.structs.asdict(after.counts[-1])
    del counts["name"]
    preview = Preview(trial.block.size, **counts, examples=_examples(trial.rule, before, after))
    if isinstance(trial.rule, LookupRule) and preview.unmatched:
        preview.offers = better_options(trial, trial.rule, preview.matched)
    return preview


def _examples(rule: Rule, before: Outcome, after: Outcome) -> list[Example]:
    """A few records for each outcome, no two of them alike."""
    effect = after.effects[len(after.counts) - 1]
    written = [each.name for each in effect.writes]
    existing = [name for name in written if before.fields.name_of(name)]
    old, new = _cells(before, fields_read(rule)), _cells(after, written)
    old |= {name: cells for name, cells in _cells(before, existing).items() if any(cells)}
    outcomes, examples = _outcomes(effect, before), []
    for outcome, most in _SHOWN.items():
        records = (outcomes == outcome).nonzero()[0].tolist()
        distinct = {tuple(cells[n] for cells in old.values()): n for n in records}
        examples += [Example(outcome, _at(old, n), _at(new, n)) for n in distinct.values()][:most]
    return examples


def _outcomes(effect: Effect, before: Outcome) -> Array:
    """Each record's outcome in a word, or none if an earlier rule dropped it."""
    outcomes = np.full(before.fields.size, "applied")
    if found := effect.lookups:
        outcomes = np.where(found.matched.take(found.of_record), "matched", "unmatched")
    if effect.active is not None:
        outcomes = np.where(effect.active, outcomes, "skipped")
    return outcomes if before.kept is None else np.where(before.kept, outcomes, "")


def _cells(outcome: Outcome, names: Iterable[str]) -> dict[str, list[str]]:
    return {name: outcome.fields.read(name).column.cells().to_pylist() for name in names}


def _at(columns: dict[str, list[str]], record: int) -> dict[str, str]:
    return {name: cells[record][:300] for name, cells in columns.items()}
