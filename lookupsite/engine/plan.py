"""A pipeline checked against its tables, made ready to run, and run on a block of records."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, reduce
from typing import Any

import numpy as np
from msgspec.structs import replace

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask
from lookupsite.engine.columns.codes import pick
from lookupsite.engine.documents.document import Document, LookupRule, Rule, SetRule, TotalsSpec
from lookupsite.engine.documents.field_names import fields_read, fields_tested
from lookupsite.engine.formats.blocks import Block, Changes
from lookupsite.engine.formats.json.paths import splits
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.matching.format_inference import (
    FormatInference,
    InferredFormats,
    check_unambiguous,
)
from lookupsite.engine.matching.inputs import Input, Late, Unreadable
from lookupsite.engine.matching.version_table import Tables, naming_rule
from lookupsite.engine.names import alike_names, quoted
from lookupsite.engine.steps.base import Counts, Effect, Spend, Step
from lookupsite.engine.steps.fields import Fields, fields_of
from lookupsite.engine.steps.filters import Check, FilterGroup, compile_filter
from lookupsite.engine.steps.lookup import LookupStep
from lookupsite.engine.steps.registry import step_class
from lookupsite.engine.steps.split import SplitStep, add_spend
from lookupsite.errors import Refusal

_HEAVIEST = 1e200  # so that no sum of weights is infinite


@dataclass(frozen=True)
class Stage:
    number: int  # of its rule in the document
    rule: Rule
    when: Check | FilterGroup | None
    step: Step[Any]


@dataclass(frozen=True)
class Plan:
    document: Document
    when: Check | FilterGroup | None
    stages: Sequence[Stage]
    surveyed: int | None = None  # the rule whose direct spend it is to find
    now: datetime | None = None  # for matches on the time, once a request or a run has set it

    @cached_property
    def input_fields(self) -> list[str]:
        """Those that a record must bring, since no earlier rule writes them."""
        needed, written = list(fields_tested(self.document.when) if self.when else ()), list[str]()
        for stage in self.stages:
            needed += _not_among(written, fields_read(stage.rule))
            written += (output.field for output in stage.step.outputs)
        if self.totals:
            needed += _not_among(written, [*self.totals.by, *self.totals.sum])
        return list(dict.fromkeys(needed))

    @cached_property
    def wanted_fields(self) -> list[str]:
        """`input_fields`, and those that only have a type, whose absence is worth a notice."""
        written = [output.field for stage in self.stages for output in stage.step.outputs]
        typed = [] if self.document.bypass else _not_among(written, list(self.document.types))
        return list(dict.fromkeys([*self.input_fields, *typed]))

    @property
    def notices(self) -> list[str]:
        notices = [notice for stage in self.stages for notice in stage.step.notices]
        summed = self.totals.sum if self.totals else []
        for place, stage in enumerate(self.stages):
            if isinstance(rule := stage.rule, LookupRule) and rule.pick == "split":
                notices += [
                    f"Rule {quoted(rule.name)} splits records but does not divide {quoted(field)}, "
                    "so the totals count it once for each part. Add it to the rule's amounts."
                    for field in _not_among(_by_part(rule, self.stages[place:]), summed)
                ]
        return notices

    @property
    def totals(self) -> TotalsSpec | None:
        return None if self.document.bypass else self.document.totals

    @cached_property
    def splits(self) -> list[Stage]:
        return [stage for stage in self.stages if isinstance(stage.step, SplitStep)]

    @cached_property
    def splits_by_spend(self) -> list[Stage]:
        """Each needs a pass over the whole input before it can split anything."""
        return [stage for stage in self.splits if stage.step.rule.share_by]

    @cached_property
    def uses_now(self) -> bool:
        return any(match.now for rule in self.document.lookup_rules for match in rule.match)

    def at(self, now: datetime | None = None) -> "Plan":
        """The plan with `now` set: to that time, or else to the present if it is not set yet."""
        if not self.uses_now or (self.now and not now):
            return self
        now = now or datetime.now(UTC)
        stages = [
            dataclasses.replace(stage, step=stage.step.at(now))
            if isinstance(stage.step, LookupStep)
            else stage
            for stage in self.stages
        ]
        return dataclasses.replace(self, stages=stages, now=now)

    def knowing(self, spend: Mapping[int, Spend]) -> "Plan":
        """The plan for an input with that direct spend, by rule.

        If a rule's is missing, the plan stops at that rule, and serves only to find it.
        """
        stages: list[Stage] = []
        for stage in self.stages:
            if isinstance(stage.step, SplitStep) and stage.step.rule.share_by:
                step = stage.step.knowing(spend.get(stage.number))
                stage = dataclasses.replace(stage, step=step)
                if step.only_surveys:
                    return dataclasses.replace(self, stages=[*stages, stage], surveyed=stage.number)
            stages.append(stage)
        return dataclasses.replace(self, stages=stages) if self.splits_by_spend else self

    def check_takes_events(self) -> None:
        for rule in (stage.step.rule for stage in self.splits_by_spend):
            raise Refusal(
                f"Rule {quoted(rule.name)} splits by direct spend (share_by), which needs a whole "
                "file, so this pipeline takes no events. Send a file, or split by a share column.",
                "files_only",
                rule=rule.name,
            )


class Outcome:
    """A block on its way through a plan. Its masks go by record, of which a split makes more."""

    def __init__(self, plan: Plan, block: Block, inference: FormatInference) -> None:
        self.plan, self.fields = plan, fields_of(block, plan.document, inference)
        self.chosen = plan.when.passes(self.fields) if plan.when else None
        # By rule. The pipeline's own filter has no number.
        self.unreadable = {-1: plan.when.unreadable(self.fields) if plan.when else []}
        self.mistyped: list[Unreadable] = []
        self.effects: dict[int, Effect] = {}
        self.counts = [Counts(rule.name) for rule in plan.document.rules]

    @property
    def kept(self) -> Mask | None:
        return self.fields.kept

    def advance(self, stage: Stage) -> Effect:
        counts, present = self.counts[stage.number], self._count(self.kept)
        with naming_rule(stage.rule, stage.number):
            passing = stage.when.passes(self.fields) if stage.when else None
            active = both(arriving := both(self.chosen, self.kept), passing)
            unsure = stage.when.unreadable(self.fields) if stage.when else []
            reached = self._count(active)
            effect = stage.step.apply(self.fields, active)
        if unreadable := [*(each.among(arriving) for each in unsure), *effect.unreadable]:
            self.unreadable[stage.number] = unreadable
            if unread := [each.records for each in unreadable if not isinstance(each, Late)]:
                counts.unreadable = self._count(reduce(np.logical_or, unread))
        firsts = self._follow(effect.split.sources) if effect.split else None
        self.effects[stage.number], counts.skipped = effect, present - reached
        if found := effect.lookups:
            counts.matched = self._count(both(self.matched(stage.number), firsts))
            counts.unmatched = reached - counts.matched
            if found.ambiguous.any():
                counts.ambiguous = self._count(both(active, found.ambiguous.take(found.of_record)))
        else:  # the records that it wrote to, or dropped
            counts.applied = (
                self._count(effect.writes[0].column.present) if effect.writes else reached
            )
        if effect.drops and active is not None:
            self.fields.kept = both(self.kept, ~active)
        return effect

    @property
    def changes(self) -> Changes:
        return self.changes_of(self.fields)

    @property
    def before_drops(self) -> Changes:
        """The changes, with the records that were dropped still among them."""
        return self.changes_of(self.fields, with_dropped=True)

    def changes_of(self, fields: Fields, with_dropped: bool = False) -> Changes:
        removed = (
            fields.removed()
            if self.plan.document.remove_fields and not self.plan.document.bypass
            else []
        )
        written = {name: column for name, column in fields.written.items() if name not in removed}
        whole = Changes(written, removed, fields.rows, self.chosen, frozenset(fields.literal))
        return whole if with_dropped or self.kept is None else whole.take(self.kept.nonzero()[0])

    def matched(self, number: int) -> Mask:
        """The records for which that lookup rule found a row."""
        effect = self.effects[number]
        assert effect.lookups
        found = pick(effect.lookups.matched, effect.lookups.of_record)
        return np.asarray(found if effect.active is None else found & effect.active)

    def weights(self) -> Array | None:
        """The size of each record's weight, if the pipeline names one and the file has it."""
        if not (given := self._weight()):
            return None
        sizes = np.fmax(np.abs(given.numbers(vital=False).values), 0).clip(0, _HEAVIEST)
        return pick(sizes, given.column.codes)

    def has_weight(self) -> bool:
        return bool((given := self._weight()) and given.column.present.any())

    def unreadable_weights(self) -> list[Unreadable]:
        given = self._weight()
        return [each.among(self.kept) for each in given.unreadable_amounts()] if given else []

    def _weight(self) -> Input | None:
        field = self.plan.document.weight
        return self.fields.read(field) if field and self.fields.name_of(field) else None

    def _follow(self, sources: Array) -> Mask | None:
        """Carry what earlier rules did over to the records after a split. Gives the first parts."""
        if not len(sources) or sources[-1] + 1 == len(sources):
            return None
        firsts = np.diff(sources, prepend=-1) > 0
        self.chosen = None if self.chosen is None else self.chosen.take(sources)
        self.effects = {number: each.at(sources) for number, each in self.effects.items()}
        for noted in self.unreadable.values():
            noted[:] = [each.after_split(sources, firsts) for each in noted]
        return firsts

    def _count(self, records: Mask | None) -> int:
        return self.fields.size if records is None else int(np.count_nonzero(records))


def resolve_document(document: Document, tables: Tables) -> Document:
    """The document as it is saved. A rule that is switched off may name a lookup that is gone."""
    if document.when:
        compile_filter(document.when, document)
    rules = []
    for number, rule in enumerate(document.rules):
        with naming_rule(rule, number):
            if rule.when:
                compile_filter(rule.when, document)
            rules.append(step_class(rule).resolve(rule, document, tables))
    return replace(document, rules=rules)


def compile_plan(document: Document, tables: Tables) -> Plan:
    """Make a pipeline ready to run. Every index is built or mapped now.

    For example, `compile_plan(document, lambda rule: versions[rule.lookup])`. A rule that does not
    fit its table raises a `Refusal` that names the rule.
    """
    if document.bypass:
        return Plan(document, None, ())
    stages = []
    for number, rule in enumerate(document.rules):
        if rule.enabled:
            with naming_rule(rule, number):
                when = compile_filter(rule.when, document) if rule.when else None
                stages.append(Stage(number, rule, when, step_class(rule)(rule, document, tables)))
    when = compile_filter(document.when, document) if document.when else None
    return Plan(document, when, stages)


def enrich_block(plan: Plan, block: Block) -> Outcome:
    """For a block that is the whole input, as a request's events are."""
    inference = inference_for(plan, lambda: block, block.layout)
    outcome = enrich_part(plan, block, inference)
    check_unambiguous(inference.formats)
    return outcome


def inference_for(
    plan: Plan,
    head: Callable[[], Block],
    layout: Layout | None,
    known: InferredFormats | None = None,
) -> FormatInference:
    given = {"decimal": plan.document.decimal, "date_order": plan.document.date_order}
    if layout is None:
        return FormatInference(given, head, {}, known)
    given |= {setting: getattr(layout, setting) for setting in given if setting in layout.given}
    return FormatInference(given, head, {"decimal": layout.decimal}, known)


def enrich_part(plan: Plan, block: Block, inference: FormatInference) -> Outcome:
    """For one block of many. A guess that mattered is noted, since a later block may decide it."""
    plan, inference.guesses = plan.at(), {}
    outcome = _run(plan, block, inference)
    guesses = dict(inference.guesses)

    def matters(*keys: str) -> bool:
        inference.flipped = keys
        other = _run(plan, block, inference)
        inference.flipped = ()
        is_same = outcome.before_drops.equals(other.before_drops)
        return not (is_same and outcome.changes.equals(other.changes))

    doubted = list(filter(matters, guesses))
    # Two conditions may each hide that the other's format matters.
    if not doubted and len(guesses) > 1 and matters(*guesses):
        doubted = list(guesses)
    for key in doubted:
        inference.formats[key].doubt = guesses[key]
    return outcome


def direct_spend(plan: Plan, outcomes_of: Callable[[Plan], Iterable[Outcome]]) -> dict[int, Spend]:
    """What `Plan.knowing` takes. `outcomes_of` goes over the input, once for each `share_by`."""
    spend: dict[int, Spend] = {}
    while (number := (survey := plan.knowing(spend)).surveyed) is not None:
        spend[number] = {}
        for outcome in outcomes_of(survey):
            add_spend(spend[number], outcome.effects[number].spend or {})
    return spend


def both(one: Mask | None, other: Mask | None) -> Mask | None:
    """The records in both, where None is all of them."""
    return other if one is None else one if other is None else one & other


def _not_among(written: Sequence[str], fields: Sequence[str]) -> list[str]:
    """The fields that are none of those written, and lie inside none."""
    return [
        field
        for field in fields
        if not any(alike_names(name, written) for name in (field, *(p for p, _ in splits(field))))
    ]


def _by_part(split: LookupRule, stages: Sequence[Stage]) -> list[str]:
    """The fields in which each part of a record has its own value. `stages` start at the split."""
    own = list(split.amounts)
    for stage in stages:
        sources = stage.rule.fields_used if isinstance(stage.rule, SetRule) else []
        if not sources or _not_among(own, sources) != sources:
            own += (output.field for output in stage.step.outputs)
    return own


def _run(plan: Plan, block: Block, inference: FormatInference) -> Outcome:
    with arrays.at_most(arrays.BATCH_BYTES):
        outcome, held = Outcome(plan, block, inference), 0
        for stage in plan.stages:
            writes = outcome.advance(stage).writes
            held += sum(each.column.values.get_total_buffer_size() for each in writes)
            arrays.check_room(held, 3 * arrays.BATCH_BYTES)
    return outcome
