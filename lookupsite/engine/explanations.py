"""Why a record came out as it did, rule by rule."""

import msgspec
import numpy as np

from lookupsite.engine.columns.column import LIST
from lookupsite.engine.events import event_answers
from lookupsite.engine.formats.blocks import Block
from lookupsite.engine.formats.json import JSON_LINES
from lookupsite.engine.matching.format_inference import InferredFormats
from lookupsite.engine.names import quoted
from lookupsite.engine.plan import Outcome, Plan, Stage, enrich_block, inference_for
from lookupsite.engine.steps.base import Effect, RuleReport
from lookupsite.engine.steps.lookup import MOST_ROWS
from lookupsite.engine.typed_output import typed_changes


class Explanation(msgspec.Struct):
    record: msgspec.Raw
    rules: list[RuleReport]


def explain(
    plan: Plan, block: Block, record: int = 0, formats: InferredFormats | None = None
) -> Explanation:
    """For a row of a file, `formats` are those of its run."""
    if formats is None:
        plan.check_takes_events()
        enrich_block(plan, block)  # refuses a number or date that is ambiguous, as enriching would
    plan = plan.at()
    outcome = Outcome(plan, block, inference_for(plan, lambda: block, block.layout, formats))
    idle = "The pipeline is bypassed." if plan.document.bypass else "The rule is switched off."
    reports = [RuleReport(rule.name, "skipped", reason=idle) for rule in plan.document.rules]
    left_out = ""
    if plan.when and outcome.chosen is not None and not outcome.chosen[record]:
        left_out = f"The pipeline's filter asks that {plan.when.failure(outcome.fields, record)}."
    parts = [record]
    for stage in plan.stages:
        skipped = [left_out or _why_skipped(outcome, stage, part) for part in parts]
        effect = outcome.advance(stage)
        if split := effect.split:  # each part goes on from its own first part
            before, parts = parts, split.sources.searchsorted(parts).tolist()
        reports[stage.number] = _report(stage, effect, parts, skipped)
        if split:
            parts = np.isin(split.sources, before).nonzero()[0][:MOST_ROWS].tolist()
    changes = typed_changes(outcome, JSON_LINES)
    own = changes.take((changes.input_rows(block) == record).nonzero()[0])
    text = event_answers(block, own)[record]
    return Explanation(msgspec.Raw(text), reports)


def _report(stage: Stage, effect: Effect, parts: list[int], skipped: list[str]) -> RuleReport:
    """Of a record that was split: the report of its first active part, with each part's reason."""
    reports = [stage.step.blank_report() for _ in parts]
    for report, part, why in zip(reports, parts, skipped, strict=True):
        report.reason = why or _reason(report, stage, effect, part)
    shown = next((each for each in reports if each.outcome != "skipped"), reports[0])
    if len({each.reason for each in reports}) > 1:
        shown.reason = " ".join(f"Part {n}: {each.reason}" for n, each in enumerate(reports, 1))
    return shown


def _why_skipped(outcome: Outcome, stage: Stage, record: int) -> str:
    if outcome.kept is not None and not outcome.kept[record]:
        return "An earlier rule dropped the record."
    if stage.when and not stage.when.passes(outcome.fields)[record]:
        return f"The rule's filter asks that {stage.when.failure(outcome.fields, record)}."
    return ""


def _reason(report: RuleReport, stage: Stage, effect: Effect, record: int) -> str:
    sentences = [stage.step.explain(report, effect, record)]
    for written in effect.writes:
        if written.blocked is not None and written.blocked[record]:
            sentences.append(f"{written.name} already had a value, which stays.")
        elif written.real[record]:
            if not effect.lookups:
                sentences.append(f"{written.name} is set to {quoted(written.column.cell(record))}.")
        elif written.column.kinds[written.column.codes[record]] == LIST:
            sentences.append(f"For some elements there is nothing to write to {written.name}.")
        elif value := written.column.cell(record):
            sentences.append(f"{written.name} gets {quoted(value)}, as nothing else was found.")
        elif report.outcome != "unmatched":
            sentences.append(f"There is nothing to write to {written.name}.")
    return " ".join(filter(None, sentences))
