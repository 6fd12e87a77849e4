"""What each button and menu does to the rule form, and what it fills in once a lookup is picked."""

from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from enrichment.models import LookupVersion
from enrichment.services.storage import table_of
from lookupsite.engine.columns.arrays import Mask
from lookupsite.engine.documents.document import Document, LookupRule, Match, Output
from lookupsite.engine.documents.field_names import fields_written
from lookupsite.engine.documents.yaml import load_text
from lookupsite.engine.matching.proposals import differs_only_by_case, propose_match
from lookupsite.engine.names import alike_names, find_name, free_name
from lookupsite.engine.tables.table import Table
from lookupsite.errors import Refusal
from rules.forms.drafts import MatchDraft, OutputDraft, RuleDraft, part_at, reshape
from rules.forms.rule_types import rule_draft
from rules.models import Pipeline
from rules.services.previews import SampleRunner
from rules.services.samples import records_of
from rules.services.validation import read_rule

_MOST_FIELDS = 150
_SEVERAL_VALUES, _NEARLY_ALL = 5, 0.9
_FEW_COLUMNS = 3  # of a wider table, only the first is proposed
_PLAIN_COLUMNS = ("Lookup Value",)  # of the template: a field is better named after the lookup


def start_on(draft: RuleDraft, table: Table, key: list[str], fields: list[str]) -> None:
    """Match on the key and return the rest. What was typed for another table moves to this one.

    A part for which no column is left keeps its own, which the form shows as not there.
    """
    if not draft.match or any(match.column not in table.names for match in draft.match):
        _match_on(draft, table, key)
    draft.output = [
        output
        for output in draft.output
        if output.column in ("", *table.names) or _is_typed(output, draft.lookup, fields)
    ]
    for output in draft.output:
        if output.column not in ("", *table.names):
            output.column = next(iter(_unused(draft, table)), output.column)
    if not draft.output:
        left = len(_unused(draft, table))
        draft.output = [OutputDraft() for _ in range(left if 0 < left <= _FEW_COLUMNS else 1)]
        for output in draft.output:
            return_next(draft, output, table, fields)


def match_next(draft: RuleDraft, match: MatchDraft, table: Table) -> None:
    _start_match(match, next(iter(_unused(draft, table)), table.names[0]), table)


def return_next(draft: RuleDraft, output: OutputDraft, table: Table, fields: list[str]) -> None:
    """With no column left, the rule marks the records that are in the table."""
    if unused := _unused(draft, table):
        output.column = unused[0]
        name_field(draft, output, table, fields)
    else:
        output.value, output.default = "true", "false"


def return_others(draft: RuleDraft, table: Table, fields: list[str]) -> None:
    """A proposed output moves on once its column is matched, since it would repeat the input."""
    for output in draft.output:
        is_proposed = not _is_typed(output, draft.lookup, fields)
        if output.column in _matched(draft) and is_proposed and _unused(draft, table):
            return_next(draft, output, table, fields)


def name_field(draft: RuleDraft, output: OutputDraft, table: Table, fields: list[str]) -> None:
    """Until the user names it, the field is named after its column, and overwrites nothing."""
    names = {column: _new_name(column, draft.lookup, fields) for column in table.names}
    if output.column in names and output.field in ("", *names.values()):
        output.field = names[output.column]


def start_split(draft: RuleDraft, table: Table, document: Document, fields: list[str]) -> None:
    """Divide what the pipeline adds up, by the table's first column of numbers."""
    if draft.amounts or draft.share or draft.share_by:
        return
    summed = [document.weight, *(document.totals.sum if document.totals else ())]
    draft.amounts = list(dict.fromkeys(filter(None, summed)))
    draft.share_by = next(iter(draft.amounts), "")
    # A shared cost moves to another team, and so is written where earlier rules put the team.
    written = set(fields_written(document.rules))
    for output in draft.output:
        if output.column in written and not _is_typed(output, draft.lookup, fields):
            output.field = output.column
    numbers = [name for name, column in table.columns.items() if column.type == "number"]
    owner = sorted(draft.output, key=lambda each: each.column in numbers)[:1]
    taken = _matched(draft) | {output.column for output in owner}
    if share := next((name for name in numbers if name not in taken), ""):
        draft.basis, draft.share = "column", share
        draft.output = [
            each for each in draft.output if (each.column, each.field) != (share, share)
        ]


def suit_column(match: MatchDraft, table: Table) -> None:
    op, end = propose_match(table, match.column)
    if not match.is_op_chosen:
        match.op, match.end_column = op, end or ""
    elif match.end_column not in table.names:
        match.end_column = end or ""


def guess_fields(
    pipeline: Pipeline, draft: RuleDraft, position: int | None, names: list[str], table: Table
) -> None:
    """Unless the user chose a match's field, take the one with most sample values in its column."""
    for match in draft.match:
        if match.field in ("", match.guessed_field) and not match.is_constant:
            match.field = find_name(match.column, names) or ""
            of_days = match.column in table.names and table.columns[match.column].type == "date"
            with suppress(Refusal):
                match.field = _likeliest(pipeline, draft.lookup, match, position, names, of_days)
            match.guessed_field = match.field


def _match_on(draft: RuleDraft, table: Table, key: list[str]) -> None:
    misfits = [m for m in draft.match if m.column not in table.names and not m.is_constant]
    for column in key:
        if column in _matched(draft):
            continue
        if misfits:
            misfits[0].column = column
            suit_column(misfits.pop(0), table)
        else:
            draft.match.append(MatchDraft())
            _start_match(draft.match[-1], column, table)
    draft.match = [
        m for m in draft.match if m.column in table.names or m.field or m.value or m.is_now
    ]


def _start_match(match: MatchDraft, column: str, table: Table) -> None:
    match.column, match.ignore_case = column, not differs_only_by_case(table, column)
    suit_column(match, table)


def _is_typed(output: OutputDraft, lookup: str, fields: list[str]) -> bool:
    is_renamed = output.field not in ("", _new_name(output.column, lookup, fields))
    return is_renamed or bool(output.default) or output.if_empty


def _matched(draft: RuleDraft) -> set[str]:
    ends = {match.end_column for match in draft.match if match.op == "range"}
    return ends | {match.column for match in draft.match}


def _likeliest(
    pipeline: Pipeline,
    lookup: str,
    draft: MatchDraft,
    position: int | None,
    names: list[str],
    of_days: bool,
) -> str:
    if not names or not records_of(pipeline).size:
        return draft.field
    match = Match(column=draft.column, op=draft.op, ignore_case=draft.ignore_case, field=names[0])
    if draft.op == "range":
        match = replace(match, end_column=draft.end_column or None)
    rule = LookupRule(
        name="Guess", lookup=lookup, match=[match], output=[Output(field="?", value=1)]
    )
    runner = SampleRunner(pipeline, rule, position)
    known = runner.run([]).fields
    fields = [name for name in names if known.name_of(name)][:_MOST_FIELDS]
    outcome = runner.run([replace(rule, match=[replace(match, field=name)]) for name in fields])
    found = [effect.lookups.hit for effect in outcome.effects.values() if effect.lookups]
    fits = dict(zip(fields, [_fit(hit, of_days) for hit in found[-len(fields) :]], strict=False))
    best = max(fields, key=lambda name: (fits[name], name == draft.field), default="")
    return best if best and fits[best][1] else draft.field


def _fit(hit: Mask, of_days: bool) -> tuple[bool, float]:
    """Values are counted and not records, or one common word that is also a key would decide.

    A field whose values are nearly all keys comes first. Many times fall on one day, so of days
    only the share counts.
    """
    hits = int(hit.sum())
    share = hits / max(len(hit), 1)
    return hits >= _SEVERAL_VALUES and share >= _NEARLY_ALL, share if of_days else hits


def _new_name(column: str, lookup: str, fields: list[str]) -> str:
    name = lookup if column in _PLAIN_COLUMNS else column
    return free_name(name, {name, *fields}) if alike_names(name, fields) else name


def _unused(draft: RuleDraft, table: Table) -> list[str]:
    used = _matched(draft) | {output.column for output in draft.output}
    # What stands before the matched column is seldom the answer, and often an id.
    first = draft.match[0].column if draft.match else ""
    start = table.names.index(first) if first in table.names else 0
    unused = [name for name in table.names[start:] + table.names[:start] if name not in used]
    return sorted(unused, key=lambda name: name.endswith("geoname_id"))  # MaxMind puts these first


@dataclass(frozen=True)
class RuleContext:
    """Where the rule stands, and the fields that it can read there."""

    pipeline: Pipeline
    position: int | None
    fields: dict[str, str]


def redraw(draft: RuleDraft, do: str, place: RuleContext, version: LookupVersion | None) -> str:
    """`do` is a verb and the path that it concerns. Gives the path that should get the focus."""
    verb, _, path = do.partition(":")
    focus = reshape(draft, verb, path)
    if version is None:
        return focus
    table, fields = table_of(version), list(place.fields)
    touched = focus or (path.rpartition(".")[0] if verb in ("column", "operator", "return") else "")
    match verb, part_at(draft, touched) if touched else None:
        case "adopt", _:
            draft.match = rule_draft(read_rule(load_text(path))).match
        case "lookup", _:
            start_on(draft, table, version.key, fields)
        case "pick", _ if draft.pick == "split":
            start_split(draft, table, place.pipeline.document, fields)
        case "match" | "constant" | "now", MatchDraft() as match:
            match_next(draft, match, table)
        case "column", MatchDraft() as match if match.column in table.names:
            suit_column(match, table)
            return_others(draft, table, fields)
        case "operator", MatchDraft() as match if match.column in table.names:
            match.is_op_chosen = True
            suit_column(match, table)
        case "output", OutputDraft() as output:
            return_next(draft, output, table, fields)
        case "return", OutputDraft() as output:
            name_field(draft, output, table, fields)
    if verb in ("lookup", "match", "column", "sampled"):
        guess_fields(place.pipeline, draft, place.position, fields, table)
    return focus
