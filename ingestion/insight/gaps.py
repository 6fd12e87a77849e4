"""A run's unmatched and ambiguous values, each with what would help to mend it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from enrichment.recipes import Cells
from ingestion.enriching.review import Miss
from ingestion.insight.asking import Asker
from ingestion.insight.findings import summary_of
from ingestion.insight.shares import Mapped, mapped_in, share_of
from ingestion.insight.suggestions import Suggestion, suggest
from ingestion.insight.today import RuleToday, rule_today
from ingestion.models import Run
from ingestion.work.task import recipe_of
from lookupsite.errors import Refusal
from lookupsite.tabular.names import quoted, suggest_name
from rules.engine.document import LookupRule
from rules.engine.steps.looking_up import LookupStep
from rules.plans import plan_of_text


@dataclass
class Gap:
    number: int  # in the run's whole list, from 0
    position: int
    rule: str
    values: list[str]
    rows: int
    weight: float | None  # None if the pipeline has no weight
    is_default: bool = False
    blank_row: int | None = None  # the row that matches, but has nothing to give
    mapped_row: Cells | None = None  # the row that has mended it since the run
    suggestion: Suggestion | None = None
    tied: Sequence[dict[str, str]] = ()


class Gaps:
    def __init__(self, run: Run) -> None:
        self.run, self.summary = run, summary_of(run)
        self.document = run.snapshot.document
        self.weight = self.document.weight if self.summary.total_weight else None
        self._today: dict[int, RuleToday] = {}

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

    def miss_at(self, number: str) -> Miss:
        if number not in map(str, range(len(self.summary.unmatched))):
            raise Refusal("The run has no such unmatched value.", "unknown_value")
        return self.summary.unmatched[int(number)]

    def today(self, position: int) -> RuleToday:
        if position not in self._today:
            self._today[position] = rule_today(self.run, position, self.askers[position])
        return self._today[position]

    def described(self, misses: Sequence[Miss], suggesting: bool = True) -> list[Gap]:
        """As today's rule and version find them."""
        gaps = [self._gap(miss) for miss in misses]
        for position in {gap.position for gap in gaps} & set(self.askers):
            asker = self.today(position).asker
            own = [gap for gap in gaps if gap.position == position]
            rows = asker.rows_for(list(zip(*(gap.values for gap in own), strict=True)))
            hits = (rows >= 0).nonzero()[0]
            for at, row in zip(hits.tolist(), asker.table.rows(rows[hits]), strict=True):
                if asker.has_answer(row):
                    own[at].mapped_row = row
                else:
                    own[at].blank_row = int(rows[at])
            lost = [gap for gap, row in zip(own, rows, strict=True) if row < 0 and suggesting]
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

    @cached_property
    def _numbers(self) -> dict[int, int]:
        lists = self.summary.unmatched, self.summary.ambiguous
        return {id(miss): number for misses in lists for number, miss in enumerate(misses)}

    def _gap(self, miss: Miss) -> Gap:
        name, weight = self.document.rules[miss.rule].name, miss.weight if self.weight else None
        number = self._numbers[id(miss)]
        return Gap(number, miss.rule, name, miss.values, miss.rows, weight, miss.is_default)
