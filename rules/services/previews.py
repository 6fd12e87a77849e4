"""What an unsaved rule would do to a pipeline's sample, and which changes would match more."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from enrichment.services.lookups import find_lookup
from lookupsite.common.percentages import match_rate
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.documents.document import LookupRule, Match, Rule
from lookupsite.engine.documents.field_names import fields_tested
from lookupsite.engine.matching.proposals import propose_match
from lookupsite.engine.matching.registry import OPERATORS
from lookupsite.engine.plan import Outcome, Plan, compile_plan, enrich_block
from lookupsite.engine.steps.base import Effect
from lookupsite.engine.steps.lookup import in_any_case
from lookupsite.engine.tables.table import Table
from lookupsite.errors import Refusal
from rules.models import Pipeline
from rules.services.plans import NotIndexed, quick_tables
from rules.services.samples import records_of
from rules.services.validation import check

SMALL_TABLE_ROWS = 50_000  # few enough to index other columns just to see
_MOST_OPTIONS, _MOST_MATCHES, _MOST_COLUMNS, _HEAD_ROWS = 3, 4, 12, 1000
_MOST_PARTS = 6
# How many examples of each outcome are shown.
_SHOWN = {"matched": 4, "applied": 6, "unmatched": 4, "skipped": 2}


class SampleRunner:
    """Runs `rule`, or a variant, on the sample, after the pipeline's first `position` rules."""

    def __init__(self, pipeline: Pipeline, rule: Rule, position: int | None) -> None:
        if isinstance(rule, LookupRule):
            find_lookup(rule.lookup)  # a saved rule may keep a removed lookup, but cannot run
        saved = pipeline.snapshot
        earlier = [
            each
            for each in saved.document.rules[:position]
            if each.enabled and (not isinstance(each, LookupRule) or saved.version_of(each))
        ]
        document = saved.with_rules([*earlier, replace(rule, enabled=True)]).document
        snapshot = check(document, pipeline).snapshot
        *self._earlier, self.rule = snapshot.document.rules
        self._snapshot, self.tables = snapshot, quick_tables(snapshot)
        self.block = records_of(pipeline).block()

    def plan(self, rules: Sequence[Rule]) -> Plan:
        document = self._snapshot.with_rules([*self._earlier, *rules]).document
        try:
            return compile_plan(document, self.tables)
        except NotIndexed:
            raise Refusal(
                "This table is too large to index for a preview. Save the rule: once it is "
                "prepared, the preview works.",
                "not_indexed",
            ) from None

    def run(self, rules: Sequence[Rule]) -> Outcome:
        return enrich_block(self.plan(rules), self.block)

    def matches(self, rule: LookupRule) -> int:
        """How many records a variant of the rule matches. One that cannot run matches none."""
        try:
            return self.run([rule]).counts[-1].matched
        except Refusal:
            return 0


class BetterOption(msgspec.Struct):
    option: str
    more: int
    rule: LookupRule


def better_options(runner: SampleRunner, rule: LookupRule, matched: int) -> list[BetterOption]:
    table = runner.tables(rule).table
    variants = _variants(rule, table, try_columns=not matched and table.size <= SMALL_TABLE_ROWS)
    found = [
        BetterOption(option, runner.matches(other) - matched, other) for option, other in variants
    ]
    return sorted((o for o in found if o.more > 0), key=lambda o: -o.more)[:_MOST_OPTIONS]


def _variants(
    rule: LookupRule, table: Table, try_columns: bool
) -> Iterator[tuple[str, LookupRule]]:
    if (folded := in_any_case(rule)) != rule:
        yield "Ignore case", folded
    for place, match in enumerate(rule.match[:_MOST_MATCHES]):
        for option, other in _alternatives(match, table, try_columns):
            matches = [*rule.match[:place], other, *rule.match[place + 1 :]]
            yield option, replace(rule, match=matches)


def _alternatives(match: Match, table: Table, try_columns: bool) -> Iterator[tuple[str, Match]]:
    if match.op != "exact" or not match.field:
        return
    head = table.cells[match.column][:_HEAD_ROWS].to_pylist()
    is_text = table.columns[match.column].type == "text"
    if is_text and not match.as_number and any(c[-1:].isdigit() for c in head):
        yield f"Compare {match.field} as a number", replace(match, as_number=True)
    others = [propose_match(table, match.column)]
    others += [
        (op, None) for op, sign in (("wildcard", "*"), ("one_of", "|")) if sign in "".join(head)
    ]
    for op, end in dict.fromkeys(others):
        if op != "exact":
            other = replace(match, op=op, end_column=end, as_number=False)
            yield f"Use “{OPERATORS[op].label}”", other
    for column in table.names[:_MOST_COLUMNS] if try_columns else ():
        if column != match.column:
            yield f"Match against {column}", replace(match, column=column, as_number=False)


class PreviewExample(msgspec.Struct, omit_defaults=True):
    outcome: str
    before: dict[str, str]
    after: dict[str, str]  # of a record that is split, its first part
    parts: list[dict[str, str]] = []
    more_parts: int = 0


class RulePreview(msgspec.Struct):
    records: int
    matched: int = 0
    unmatched: int = 0
    skipped: int = 0
    ambiguous: int = 0
    applied: int = 0
    added: int = 0  # rows, by a split
    examples: list[PreviewExample] = []
    offers: list[BetterOption] = []

    @property
    def searched(self) -> int:
        return self.matched + self.unmatched

    @property
    def rate(self) -> float | None:
        return match_rate(self.matched, self.unmatched)


def preview_rule(pipeline: Pipeline, rule: Rule, position: int | None = None) -> RulePreview:
    runner = SampleRunner(pipeline, rule, position)
    if not runner.block.size:
        runner.plan([runner.rule])  # a bad pattern shows even with no sample
        return RulePreview(0)
    before, after = runner.run([]), runner.run([runner.rule])
    effect = after.effects[len(after.counts) - 1]
    outcomes = _outcomes(runner.rule, effect, before)
    counts = {outcome: int((outcomes == outcome).sum()) for outcome in _SHOWN}
    preview = RulePreview(before.fields.size, ambiguous=after.counts[-1].ambiguous)
    preview.added = after.fields.size - before.fields.size
    preview = replace(preview, **counts, examples=_examples(runner.rule, outcomes, before, after))
    if isinstance(runner.rule, LookupRule) and preview.unmatched:
        preview.offers = better_options(runner, runner.rule, preview.matched)
    return preview


def _examples(rule: Rule, outcomes: Array, before: Outcome, after: Outcome) -> list[PreviewExample]:
    """A few unlike records of each outcome, with the fields that decided it."""
    effect = after.effects[len(after.counts) - 1]
    written = [
        each.name for each in (*effect.writes, *(effect.split.amounts if effect.split else ()))
    ]
    starts = _first_parts(effect, before.fields.size + 1)
    new, examples = _cells(after, written), []
    existing = _cells(before, filter(before.fields.name_of, written))
    tested, read = list(fields_tested(rule.when)), rule.fields_used
    for outcome, most in _SHOWN.items():
        old = _cells(before, tested if outcome == "skipped" else read or tested)
        records = (outcomes == outcome).nonzero()[0].tolist()
        distinct = {tuple(cells[n] for cells in old.values()): n for n in records}
        for n in list(distinct.values())[:most]:
            replaced = {name: cell for name, cell in _at(existing, n).items() if cell}
            results = {} if outcome == "skipped" else _at(new, starts[n])
            examples.append(example := PreviewExample(outcome, _at(old, n) | replaced, results))
            if len(parts := range(starts[n], starts[n + 1])) > 1:
                example.parts = [_at(new, part) for part in parts[:_MOST_PARTS]]
                example.more_parts = len(parts) - len(example.parts)
    return examples


def _outcomes(rule: Rule, effect: Effect, before: Outcome) -> Array:
    """Each record's outcome in a word, or none if an earlier rule dropped it."""
    if effect.split:
        effect = effect.at(_first_parts(effect, before.fields.size))
    outcomes = np.full(before.fields.size, "applied")
    if found := effect.lookups:
        outcomes = np.where(found.matched.take(found.of_record), "matched", "unmatched")
    elif rule.can_miss or effect.operands:
        outcomes = np.where(effect.writes[0].real, "matched", "unmatched")
    elif effect.writes and (blocked := effect.writes[0].blocked) is not None:
        outcomes = np.where(blocked, "skipped", "applied")
    if effect.active is not None:
        outcomes = np.where(effect.active, outcomes, "skipped")
    return outcomes if before.kept is None else np.where(before.kept, outcomes, "")


def _first_parts(effect: Effect, size: int) -> Array:
    """Where each record is after the rule, which may have split some."""
    records = np.arange(size)
    return effect.split.sources.searchsorted(records) if effect.split else records


def _cells(outcome: Outcome, names: Iterable[str]) -> dict[str, list[str]]:
    return {name: outcome.fields.read(name).column.cells().to_pylist() for name in names}


def _at(columns: dict[str, list[str]], record: int) -> dict[str, str]:
    return {name: cells[record][:300] for name, cells in columns.items()}
