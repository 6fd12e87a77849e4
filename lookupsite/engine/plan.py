"""A pipeline checked against its tables, made ready to run, and run on a block of records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from msgspec.structs import replace

from lookupsite.engine.columns.arrays import Array, Mask
from lookupsite.engine.documents.document import Document, Rule
from lookupsite.engine.documents.field_names import fields_tested
from lookupsite.engine.formats.blocks import Block, Changes
from lookupsite.engine.formats.json.paths import splits
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.matching.format_inference import (
    FormatInference,
    InferredFormats,
    check_unambiguous,
)
from lookupsite.engine.matching.inputs import A_NUMBER, Unreadable
from lookupsite.engine.matching.version_table import Tables, naming_rule
from lookupsite.engine.names import alike_names
from lookupsite.engine.steps.base import Counts, Effect, Step
from lookupsite.engine.steps.fields import fields_of
from lookupsite.engine.steps.filters import Check, FilterGroup, compile_filter
from lookupsite.engine.steps.registry import STEPS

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

    @cached_property
    def input_fields(self) -> list[str]:
        """Those that a record must bring, since no earlier rule writes them."""
        needed, written = list(fields_tested(self.document.when) if self.when else ()), list[str]()
        for stage in self.stages:
            for field in (*fields_tested(stage.rule.when), *stage.rule.fields_used):
                parents = (parent for parent, _ in splits(field))
                if not any(alike_names(name, written) for name in (field, *parents)):
                    needed.append(field)
            written += (output.field for output in stage.step.outputs)
        return list(dict.fromkeys(needed))

    @property
    def notices(self) -> list[str]:
        return [notice for stage in self.stages for notice in stage.step.notices]


class Outcome:
    """A block on its way through a plan."""

    def __init__(self, plan: Plan, block: Block, inference: FormatInference) -> None:
        self.plan, self.fields = plan, fields_of(block, plan.document, inference)
        self.chosen = plan.when.passes(self.fields) if plan.when else None
        # By rule. The pipeline's own filter has no number.
        self.unreadable = {-1: plan.when.unreadable(self.fields) if plan.when else []}
        self.kept: Mask | None = None
        self.effects: dict[int, Effect] = {}
        self.counts = [Counts(rule.name) for rule in plan.document.rules]

    def advance(self, stage: Stage) -> Effect:
        with naming_rule(stage.rule, stage.number):
            passing = stage.when.passes(self.fields) if stage.when else None
            active = both(arriving := both(self.chosen, self.kept), passing)
            unsure = stage.when.unreadable(self.fields) if stage.when else []
            effect = self.effects[stage.number] = stage.step.apply(self.fields, active)
        counts, reached = self.counts[stage.number], self._count(active)
        if unreadable := [*(each.among(arriving) for each in unsure), *effect.unreadable]:
            self.unreadable[stage.number] = unreadable
            counts.unreadable = self._count(reduce(np.logical_or, (u.records for u in unreadable)))
        counts.skipped = self._count(self.kept) - reached
        if found := effect.lookups:
            counts.matched = self._count(self.matched(stage.number))
            counts.unmatched = reached - counts.matched
            if found.ambiguous.any():
                counts.ambiguous = self._count(both(active, found.ambiguous.take(found.of_record)))
        else:  # the records that it wrote to, or dropped
            counts.applied = (
                self._count(effect.writes[0].column.present) if effect.writes else reached
            )
        if effect.drops and active is not None:
            self.kept = both(self.kept, ~active)
        return effect

    @property
    def changes(self) -> Changes:
        whole = self.before_drops
        return whole if self.kept is None else whole.take(self.kept.nonzero()[0])

    @property
    def before_drops(self) -> Changes:
        """The changes, with the records that were dropped still among them."""
        fields = self.fields
        removed = (
            fields.removed()
            if self.plan.document.remove_fields and not self.plan.document.bypass
            else []
        )
        written = {name: column for name, column in fields.written.items() if name not in removed}
        return Changes(written, removed, None, self.chosen, frozenset(fields.literal))

    def matched(self, number: int) -> Mask:
        """The records for which that lookup rule found a row."""
        effect = self.effects[number]
        assert effect.lookups
        found = effect.lookups.matched.take(effect.lookups.of_record)
        return np.asarray(found if effect.active is None else found & effect.active)

    def weights(self) -> Array | None:
        """The size of each record's weight, if the pipeline names one and the file has it."""
        if not (field := self.plan.document.weight) or self.fields.name_of(field) is None:
            return None
        given = self.fields.read(field)
        sizes = np.fmax(np.abs(given.numbers(vital=False).values), 0).clip(0, _HEAVIEST)
        return np.asarray(sizes.take(given.column.codes))

    def has_weight(self) -> bool:
        if not (field := self.plan.document.weight) or self.fields.name_of(field) is None:
            return False
        return bool(self.fields.read(field).column.present.any())

    def unreadable_weights(self) -> list[Unreadable]:
        if not (field := self.plan.document.weight) or self.fields.name_of(field) is None:
            return []
        return [each.among(self.kept) for each in self.fields.read(field).unreadable(A_NUMBER)]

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
            rules.append(STEPS[type(rule)].resolve(rule, document, tables))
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
                stages.append(Stage(number, rule, when, STEPS[type(rule)](rule, document, tables)))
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
    inference.guesses = {}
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


def both(one: Mask | None, other: Mask | None) -> Mask | None:
    """The records in both, where None is all of them."""
    return other if one is None else one if other is None else one & other


def _run(plan: Plan, block: Block, inference: FormatInference) -> Outcome:
    outcome = Outcome(plan, block, inference)
    for stage in plan.stages:
        outcome.advance(stage)
    return outcome
