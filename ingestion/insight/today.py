"""A run's lookup rule as the pipeline has it now, which is what new rows have to suit."""

from dataclasses import dataclass, replace

from enrichment.models import LookupVersion
from ingestion.insight.asking import Asker
from ingestion.models import Run
from lookupsite.errors import Conflict, Refusal
from lookupsite.tabular.names import quoted
from rules.engine.document import LookupRule
from rules.engine.steps.looking_up import LookupStep
from rules.plans import plan_of
from rules.snapshots import Snapshot

_RUN_AGAIN = "Run the file again to see what is missing now."


@dataclass(frozen=True)
class RuleToday:
    """With an `obstacle` new rows would not help, and the rest is as it was in the run."""

    asker: Asker
    version: LookupVersion
    obstacle: str = ""


def rule_today(run: Run, position: int, asker: Asker) -> RuleToday:
    version = _version(run.snapshot, asker.rule)
    name = quoted(version.lookup.name, 200)
    if version.lookup.removed_at:
        obstacle = f"The lookup {name} has been removed. Restore it to add rows."
        return RuleToday(asker, version, obstacle)
    if run.pipeline and run.pipeline.saved != run.saved:  # a pin alone makes no run stale
        try:
            if run.pipeline.preparing:
                raise Conflict("The pipeline is indexing a large lookup. Look again in a moment.")
            now = run.pipeline.snapshot
            plan = plan_of(now.with_rules([_successor(run.snapshot, position, now)]))
        except Refusal as refusal:
            return RuleToday(asker, version, refusal.message)
        step = plan.stages[0].step
        assert isinstance(step, LookupStep)
        asker, version = replace(asker, plan=plan, step=step), _version(now, step.rule)
    if asker.rule.version:
        pinned = f"This rule is pinned to version {asker.rule.version} of {name}"
        obstacle = f"{pinned}, so new rows would not reach it. Let it follow the active version."
        return RuleToday(asker, version, obstacle)
    return RuleToday(asker, version)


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
