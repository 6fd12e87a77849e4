"""A run's unmatched and ambiguous values, beside the rule as it is now."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from enrichment.models import LookupVersion
from ingestion.models import Run
from ingestion.services.results import Mapped, mapped_in, share_of, spec_of, summary_of
from ingestion.services.rule_tester import RuleTester
from ingestion.services.suggestions import Suggestion, suggest
from lookupsite.engine.documents.document import LookupRule, is_split
from lookupsite.engine.names import quoted, suggest_name
from lookupsite.engine.runner.summary import Miss
from lookupsite.engine.steps.lookup import LookupStep
from lookupsite.engine.tables.specs import Cells
from lookupsite.errors import Conflict, Refusal
from rules.models import Snapshot
from rules.services.plans import plan_of

_RUN_AGAIN = "Run the file again to see what is missing now."


@dataclass(frozen=True)
class RuleToday:
    """A run's lookup rule as the pipeline has it now, which is what new rows have to suit.

    With an `obstacle` new rows would not help, and the rest is as it was in the run.
    """

    tester: RuleTester
    version: LookupVersion
    obstacle: str = ""


def rule_today(run: Run, position: int, tester: RuleTester) -> RuleToday:
    version = _version(run.snapshot, tester.rule)
    name = quoted(version.lookup.name, 200)
    if version.lookup.removed_at:
        obstacle = f"The lookup {name} has been removed. Restore it to add rows."
        return RuleToday(tester, version, obstacle)
    if run.pipeline and run.pipeline.saved != run.saved:  # a pin alone makes no run stale
        try:
            if run.pipeline.preparing:
                raise Conflict("The pipeline is indexing a large lookup. Look again in a moment.")
            now = run.pipeline.snapshot
            plan = plan_of(now.with_rules([_successor(run.snapshot, position, now)]))
        except Refusal as refusal:
            return RuleToday(tester, version, refusal.message)
        step = plan.stages[0].step
        assert isinstance(step, LookupStep)
        tester, version = replace(tester, plan=plan, step=step), _version(now, step.rule)
    if tester.rule.version:
        pinned = f"This rule is pinned to version {tester.rule.version} of {name}"
        obstacle = f"{pinned}, so new rows would not reach it. Let it follow the active version."
        return RuleToday(tester, version, obstacle)
    return RuleToday(tester, version)


def _successor(then: Snapshot, position: int, now: Snapshot) -> LookupRule:
    """A rule may have been renamed or moved, so it is known by what it does, else by its name."""
    old = then.document.rules[position]
    assert isinstance(old, LookupRule)
    rules = sorted(now.document.lookup_rules, key=lambda rule: rule.name != old.name)
    for rule in rules:
        if (_lookup_id(now, rule), _columns(rule)) == (_lookup_id(then, old), _columns(old)):
            return rule
    if not rules or rules[0].name != old.name:
        change = "has been deleted, switched off or replaced since this run"
    elif _lookup_id(now, rules[0]) != _lookup_id(then, old):
        change = f"now uses another lookup, {quoted(rules[0].lookup, 200)}"
    else:
        change = "now uses other fields or columns"
    raise Conflict(f"The rule {quoted(old.name, 200)} {change}. {_RUN_AGAIN}")


def _columns(rule: LookupRule) -> object:
    matches = [(each.field, each.value, each.column, each.end_column) for each in rule.match]
    return matches, {each.column for each in rule.output}


def _lookup_id(snapshot: Snapshot, rule: LookupRule) -> str | None:
    used = snapshot.version_of(rule)
    return used.lookup_id if used else None


def _version(snapshot: Snapshot, rule: LookupRule) -> LookupVersion:
    used = snapshot.version_of(rule)
    assert used is not None
    return LookupVersion.objects.select_related("lookup").get(id=used.version_id)


@dataclass
class UnmatchedValue:
    number: int  # in the run's whole list, from 0
    position: int
    rule: str
    values: list[str]
    rows: int
    weight: float | None  # None if the pipeline has no weight
    is_default: bool = False
    blank_row: int | None = None  # the row that matches, but has nothing to give
    mapped_row: Cells | None = None  # the row that has fixed it since the run
    suggestion: Suggestion | None = None
    tied: Sequence[dict[str, str]] = ()


class RunAnalysis:
    """A run's unmatched and ambiguous values, each with what would help to fix it."""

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
        places = [n for n, r in enumerate(rules) if isinstance(r, LookupRule) and r.enabled]
        named = [n for n in places if rules[n].name == rule]
        named = named or [n for n in places if str(n) == rule]
        if not named:
            nearest = suggest_name(rule, [rules[n].name for n in places])
            raise Refusal(f"The run has no lookup rule {quoted(rule)}. {nearest}", "unknown_rule")
        return named[0]

    def default_position(self, misses: list[Miss]) -> int | None:
        """The rule of the first miss, which is the largest.

        A split comes last, since what it leaves whole is mostly another rule's to map.
        """
        positions = dict.fromkeys(miss.rule for miss in misses)
        return min(positions, key=lambda n: is_split(self.rule_at(n)), default=None)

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
            self._today[position] = rule_today(self.run, position, self.testers[position])
        return self._today[position]

    def described(self, misses: Sequence[Miss], suggesting: bool = True) -> list[UnmatchedValue]:
        """As today's rule and version find them."""
        entries = [self._entry(miss) for miss in misses]
        for position in {entry.position for entry in entries} & set(self.testers):
            tester = self.today(position).tester
            own = [entry for entry in entries if entry.position == position]
            rows = tester.rows_for(list(zip(*(entry.values for entry in own), strict=True)))
            hits = (rows >= 0).nonzero()[0]
            for at, row in zip(hits.tolist(), tester.table.rows(rows[hits]), strict=True):
                if tester.has_answer(row):
                    own[at].mapped_row = row
                else:
                    own[at].blank_row = int(rows[at])
            lost = [entry for entry, row in zip(own, rows, strict=True) if row < 0 and suggesting]
            for entry, found in zip(lost, suggest(tester, [g.values for g in lost]), strict=True):
                entry.suggestion = found
        return entries

    def ties(self, misses: Sequence[Miss]) -> list[UnmatchedValue]:
        entries = [self._entry(miss) for miss in misses]
        for entry in entries:
            if tester := self.testers.get(entry.position):
                entry.tied = tester.tied_rows(entry.values)
        return entries

    @cached_property
    def testers(self) -> dict[int, RuleTester]:
        """None at all once a version of the run has been purged: the lists then stand alone."""
        try:
            plan = plan_of(self.run.snapshot).at(self.run.now)
        except Refusal:
            return {}
        spec, readings = spec_of(self.run), self.summary.readings
        return {
            stage.number: RuleTester(plan, stage.step, spec.layout, readings, spec.fields)
            for stage in plan.stages
            if isinstance(stage.step, LookupStep)
        }

    @cached_property
    def _numbers(self) -> dict[int, int]:
        lists = self.summary.unmatched, self.summary.ambiguous
        return {id(miss): number for misses in lists for number, miss in enumerate(misses)}

    def _entry(self, miss: Miss) -> UnmatchedValue:
        name, weight = self.document.rules[miss.rule].name, miss.weight if self.weight else None
        number = self._numbers[id(miss)]
        return UnmatchedValue(
            number, miss.rule, name, miss.values, miss.rows, weight, miss.is_default
        )
