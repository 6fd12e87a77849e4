"""A run's unmatched and ambiguous values, each with what would help to mend it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ingestion.enriching.review import Miss
from ingestion.insight.asking import Asker
from ingestion.insight.findings import summary_of
from ingestion.insight.shares import Mapped, mapped_in, share_of
from ingestion.insight.suggestions import Suggestion, suggest
from ingestion.models import Run
from ingestion.work.task import recipe_of
from lookupsite.errors import Refusal
from lookupsite.tabular.names import quoted, suggest_name
from rules.engine.document import LookupRule
from rules.engine.steps.looking_up import LookupStep
from rules.plans import plan_of_text


@dataclass
class Gap:
    position: int
    rule: str
    values: list[str]
    rows: int
    weight: float | None  # None if the pipeline has no weight
    blank_row: int | None = None  # the row that matched, but had nothing to give
    suggestion: Suggestion | None = None
    tied: Sequence[dict[str, str]] = ()


class Gaps:
    def __init__(self, run: Run) -> None:
        self.run, self.summary = run, summary_of(run)
        self.document = run.snapshot.document
        self.weight = self.document.weight if self.summary.total_weight else None

    def share(self, rows: int, weight: float | None) -> float:
        return share_of(self.summary, rows, weight)

    def mapped(self) -> list[Mapped]:
        return mapped_in(self.summary)

    def rule_at(self, position: int) -> LookupRule:
        rule = self.document.rules[position]
        assert isinstance(rule, LookupRule)
        return rule

    def position_of(self, rule: str) -> int | None:
        """A lookup rule, by its name or else by its place in the pipeline, from 0."""
        if not rule:
            return None
        rules = self.document.rules
        places = [
            n for n, each in enumerate(rules) if isinstance(each, LookupRule) and each.enabled
        ]
        named = [n for n in places if rules[n].name == rule] or [
            n for n in places if str(n) == rule
        ]
        if not named:
            nearest = suggest_name(rule, [rules[n].name for n in places])
            raise Refusal(f"The run has no lookup rule {quoted(rule)}. {nearest}", "unknown_rule")
        return named[0]

    def unmatched(self, position: int | None = None) -> list[Miss]:
        return [miss for miss in self.summary.unmatched if position in (None, miss.rule)]

    def ambiguous(self, position: int | None = None) -> list[Miss]:
        return [miss for miss in self.summary.ambiguous if position in (None, miss.rule)]

    def described(self, misses: Sequence[Miss], suggesting: bool = True) -> list[Gap]:
        gaps = [self._gap(miss) for miss in misses]
        for position in {gap.position for gap in gaps} & set(self.askers):
            asker, own = self.askers[position], [gap for gap in gaps if gap.position == position]
            rows = asker.rows_for(list(zip(*(gap.values for gap in own), strict=True)))
            for gap, row in zip(own, rows.tolist(), strict=True):
                gap.blank_row = row if row >= 0 else None
            lost = [gap for gap in own if gap.blank_row is None and suggesting]
            for gap, found in zip(lost, suggest(asker, [g.values for g in lost]), strict=True):
                gap.suggestion = found
        return gaps

    def ties(self, misses: Sequence[Miss]) -> list[Gap]:
        gaps = [self._gap(miss) for miss in misses]
        for gap in gaps:
            if asker := self.askers.get(gap.position):
                gap.tied = asker.tied_rows(gap.values)
        return gaps

    @cached_property
    def askers(self) -> dict[int, Asker]:
        """None at all once a version of the run has been purged: the lists then stand alone."""
        try:
            plan = plan_of_text(self.run.saved)
        except Refusal:
            return {}
        recipe, readings = recipe_of(self.run), self.summary.readings
        return {
            stage.number: Asker(plan, stage.step, recipe.layout, readings, recipe.fields)
            for stage in plan.stages
            if isinstance(stage.step, LookupStep)
        }

    def _gap(self, miss: Miss) -> Gap:
        name = self.document.rules[miss.rule].name
        return Gap(miss.rule, name, miss.values, miss.rows, miss.weight if self.weight else None)
