"""What a rule would do to the sample records."""

from collections.abc import Iterable

import msgspec
import numpy as np
from msgspec.structs import replace

from lookupsite.tabular.arrays import Array
from rules.engine.document import ExtractRule, LookupRule, Rule
from rules.engine.field_names import fields_tested, fields_used
from rules.engine.plan import Outcome
from rules.engine.steps.base import Effect
from rules.models import Pipeline
from rules.offers import Offer, better_options
from rules.trials import Trial

# How many examples of each outcome are shown.
_SHOWN = {"matched": 4, "applied": 6, "unmatched": 4, "skipped": 2}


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
    def percent(self) -> str:
        """Never 0 or 100 unless that is exact."""
        whole = 100 * self.matched // self.tried
        return "<1" if self.matched and not whole else str(whole)


def preview_rule(pipeline: Pipeline, rule: Rule, position: int | None = None) -> Preview:
    trial = Trial(pipeline, rule, position)
    if not trial.block.size:
        trial.plan([trial.rule])  # a bad pattern shows even with no sample
        return Preview(0)
    before, after = trial.run([]), trial.run([trial.rule])
    effect = after.effects[len(after.counts) - 1]
    outcomes = _outcomes(trial.rule, effect, before)
    counts = {outcome: int((outcomes == outcome).sum()) for outcome in _SHOWN}
    preview = Preview(trial.block.size, ambiguous=after.counts[-1].ambiguous)
    preview = replace(preview, **counts, examples=_examples(trial.rule, outcomes, before, after))
    if isinstance(trial.rule, LookupRule) and preview.unmatched:
        preview.offers = better_options(trial, trial.rule, preview.matched)
    return preview


def _examples(rule: Rule, outcomes: Array, before: Outcome, after: Outcome) -> list[Example]:
    """A few unlike records of each outcome, with the fields that decided it."""
    written = [each.name for each in after.effects[len(after.counts) - 1].writes]
    new, examples = _cells(after, written), []
    existing = _cells(before, filter(before.fields.name_of, written))
    tested, read = list(fields_tested(rule.when)), fields_used(rule)
    for outcome, most in _SHOWN.items():
        old = _cells(before, tested if outcome == "skipped" else read or tested)
        records = (outcomes == outcome).nonzero()[0].tolist()
        distinct = {tuple(cells[n] for cells in old.values()): n for n in records}
        for n in list(distinct.values())[:most]:
            replaced = {name: cell for name, cell in _at(existing, n).items() if cell}
            results = {} if outcome == "skipped" else _at(new, n)
            examples.append(Example(outcome, _at(old, n) | replaced, results))
    return examples


def _outcomes(rule: Rule, effect: Effect, before: Outcome) -> Array:
    """Each record's outcome in a word, or none if an earlier rule dropped it."""
    outcomes = np.full(before.fields.size, "applied")
    if found := effect.lookups:
        outcomes = np.where(found.matched.take(found.of_record), "matched", "unmatched")
    elif isinstance(rule, ExtractRule):
        outcomes = np.where(effect.writes[0].real, "matched", "unmatched")
    elif effect.writes and (blocked := effect.writes[0].blocked) is not None:
        outcomes = np.where(blocked, "skipped", "applied")
    if effect.active is not None:
        outcomes = np.where(effect.active, outcomes, "skipped")
    return outcomes if before.kept is None else np.where(before.kept, outcomes, "")


def _cells(outcome: Outcome, names: Iterable[str]) -> dict[str, list[str]]:
    return {name: outcome.fields.read(name).column.cells().to_pylist() for name in names}


def _at(columns: dict[str, list[str]], record: int) -> dict[str, str]:
    return {name: cells[record][:300] for name, cells in columns.items()}
