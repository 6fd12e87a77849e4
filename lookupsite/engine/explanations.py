"""Why a record came out as it did, rule by rule."""

from dataclasses import replace

import msgspec
import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.column import LIST
from lookupsite.engine.documents.document import LookupRule
from lookupsite.engine.formats.blocks import Block
from lookupsite.engine.formats.json.block import json_records
from lookupsite.engine.matching.format_inference import InferredFormats
from lookupsite.engine.matching.probes import Probes
from lookupsite.engine.matching.registry import OPERATORS
from lookupsite.engine.names import quoted
from lookupsite.engine.plan import Outcome, Plan, Stage, enrich_block, inference_for
from lookupsite.engine.steps.base import Effect, Lookups
from lookupsite.engine.steps.lookup import LookupStep
from lookupsite.engine.steps.near_misses import match_in_any_case

_MOST_ROWS = 20


class RuleReport(msgspec.Struct):
    name: str
    outcome: str
    version: int | None = None
    row: dict[str, str] | None = None
    reason: str = ""
    lookup: str | None = None
    inputs: list[str] = []
    losers: list[dict[str, str]] = []  # with pick: all, the other rows that were taken


class Explanation(msgspec.Struct):
    record: msgspec.Raw
    rules: list[RuleReport]


def explain(
    plan: Plan, block: Block, record: int = 0, readings: InferredFormats | None = None
) -> Explanation:
    """For a row of a file, `readings` are those of its run."""
    if readings is None:
        enrich_block(plan, block)  # refuses a spelling that is in doubt, as enriching would
    outcome = Outcome(plan, block, inference_for(plan, lambda: block, block.layout, readings))
    idle = "The pipeline is bypassed." if plan.document.bypass else "The rule is switched off."
    reports = [RuleReport(rule.name, "skipped", reason=idle) for rule in plan.document.rules]
    left_out = ""
    if plan.when and outcome.chosen is not None and not outcome.chosen[record]:
        left_out = f"The pipeline's filter asks that {plan.when.failure(outcome.fields, record)}."
    for stage in plan.stages:
        skipped = left_out or _why_skipped(outcome, stage, record)
        effect = outcome.advance(stage)
        report = reports[stage.number] = RuleReport(stage.rule.name, "skipped", reason=skipped)
        if isinstance(stage.step, LookupStep):
            report.lookup, report.version = stage.step.version.name, stage.step.version.number
        if not skipped:
            _describe(report, plan, stage, effect, record)
    dropped = outcome.kept is not None and not outcome.kept[record]
    alone = replace(outcome.changes, kept=np.arange(block.size) == record)
    text = b"null" if dropped else arrays.content(json_records(block, alone, "")).tobytes()
    return Explanation(msgspec.Raw(text), reports)


def _why_skipped(outcome: Outcome, stage: Stage, record: int) -> str:
    if outcome.kept is not None and not outcome.kept[record]:
        return "An earlier rule dropped the record."
    if stage.when and not stage.when.passes(outcome.fields)[record]:
        return f"The rule's filter asks that {stage.when.failure(outcome.fields, record)}."
    return ""


def _describe(report: RuleReport, plan: Plan, stage: Stage, effect: Effect, record: int) -> None:
    if isinstance(stage.step, LookupStep) and effect.lookups:
        finding = _describe_lookup(report, plan, stage.step, effect.lookups, record)
    else:
        report.outcome, finding = "applied", "The record is dropped." if effect.drops else ""
    sentences = [finding]
    for written in effect.writes:
        if written.blocked is not None and written.blocked[record]:
            sentences.append(f"{written.name} already had a value, which stays.")
        elif written.real[record]:
            sentences += (
                []
                if effect.lookups
                else [f"{written.name} is set to {quoted(written.column.cell(record))}."]
            )
        elif written.column.kinds[written.column.codes[record]] == LIST:
            sentences.append(f"For some elements there is nothing to write to {written.name}.")
        elif value := written.column.cell(record):
            sentences.append(f"{written.name} gets {quoted(value)}, as nothing else was found.")
        elif report.outcome != "unmatched":
            sentences.append(f"There is nothing to write to {written.name}.")
    report.reason = " ".join(filter(None, sentences))


def _describe_lookup(
    report: RuleReport, plan: Plan, step: LookupStep, found: Lookups, record: int
) -> str:
    owner = found.of_record[record]
    probes = np.array([owner]) if found.owners is None else (found.owners == owner).nonzero()[0]
    report.outcome = "matched" if found.matched[owner] else "unmatched"
    # Of a list, the first element that matched is shown.
    for probe in probes.tolist():
        report.inputs = [cells[0].as_py() for cells in found.probes.cells(np.array([probe]))]
        if rows := step.matcher.ranked_rows(found.probes, probe, _MOST_ROWS):
            report.row, *report.losers = step.version.table.rows(rows)
            return _why_picked(step.rule, len(rows), bool(found.tied[probe]))
    if not len(probes):
        return "The list is empty."
    return _why_missed(plan, step, found.probes, int(probes[-1]), report.inputs)


def _why_picked(rule: LookupRule, rows: int, tied: bool) -> str:
    if rows == 1:
        return "One row matches."
    how = {
        "all": "each gives its value",
        "first": "the earliest is taken",
        "best": "the best is taken",
    }
    tie = " It ties with a row that has other values, and wins by being earlier." if tied else ""
    return (
        f"{rows}{' or more' if rows == _MOST_ROWS else ''} rows match, and {how[rule.pick]}.{tie}"
    )


def _why_missed(plan: Plan, step: LookupStep, probes: Probes, probe: int, inputs: list[str]) -> str:
    rule = step.rule
    pairs = list(zip(rule.match, inputs, strict=True))
    if empty := next((match.field for match, value in pairs if not value), None):
        return f"{empty} is empty or missing, and no row matches an empty value."
    if row := match_in_any_case(step, plan.document, probes, probe):
        cells = ", ".join(quoted(row[match.column]) for match in rule.match)
        return f"Only letter case stands in the way: the table has {cells}. Turn on ignore_case."
    tests = " and ".join(
        f"{quoted(value)} {OPERATORS[match.op or ''].label} {match.column}"
        + (f" to {match.end_column}" if match.end_column else "")
        for match, value in pairs
    )
    return f"There is no row in which {tests}."
