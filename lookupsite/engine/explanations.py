"""Why a record came out as it did, rule by rule."""

import msgspec

from lookupsite.engine.columns.column import LIST
from lookupsite.engine.events import event_answers
from lookupsite.engine.formats.blocks import Block
from lookupsite.engine.matching.format_inference import InferredFormats
from lookupsite.engine.names import quoted
from lookupsite.engine.plan import Outcome, Plan, Stage, enrich_block, inference_for
from lookupsite.engine.steps.base import Effect, RuleReport


class Explanation(msgspec.Struct):
    record: msgspec.Raw
    rules: list[RuleReport]


def explain(
    plan: Plan, block: Block, record: int = 0, formats: InferredFormats | None = None
) -> Explanation:
    """For a row of a file, `formats` are those of its run."""
    if formats is None:
        enrich_block(plan, block)  # refuses a number or date that is ambiguous, as enriching would
    outcome = Outcome(plan, block, inference_for(plan, lambda: block, block.layout, formats))
    idle = "The pipeline is bypassed." if plan.document.bypass else "The rule is switched off."
    reports = [RuleReport(rule.name, "skipped", reason=idle) for rule in plan.document.rules]
    left_out = ""
    if plan.when and outcome.chosen is not None and not outcome.chosen[record]:
        left_out = f"The pipeline's filter asks that {plan.when.failure(outcome.fields, record)}."
    for stage in plan.stages:
        skipped = left_out or _why_skipped(outcome, stage, record)
        effect = outcome.advance(stage)
        report = reports[stage.number] = stage.step.blank_report()
        report.reason = skipped or _reason(report, stage, effect, record)
    changes = outcome.changes
    own = changes.take((changes.input_rows(block) == record).nonzero()[0])
    text = event_answers(block, own)[record]
    return Explanation(msgspec.Raw(text), reports)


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
