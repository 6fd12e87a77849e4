"""What each button and menu of the rule form does to the draft."""

from dataclasses import dataclass

from enrichment.models import LookupVersion
from enrichment.stored import table_of
from rules.checking import read_rule
from rules.documents import load_text
from rules.forms import proposals
from rules.forms.drafts import MatchDraft, OutputDraft, RuleDraft, part_at, reshape
from rules.forms.rules import rule_draft
from rules.models import Pipeline


@dataclass(frozen=True)
class Place:
    """Where the rule stands, and the fields that it can read there."""

    pipeline: Pipeline
    position: int | None
    fields: dict[str, str]


def redraw(draft: RuleDraft, do: str, place: Place, version: LookupVersion | None) -> str:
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
            proposals.start_on(draft, table, version.key, fields)
        case "match" | "constant", MatchDraft() as match:
            proposals.match_next(draft, match, table)
        case "column", MatchDraft() as match if match.column in table.names:
            proposals.suit_column(match, table)
        case "operator", MatchDraft() as match if match.column in table.names:
            match.is_op_chosen = True
            proposals.suit_column(match, table)
        case "output", OutputDraft() as output:
            proposals.return_next(draft, output, table, fields)
        case "return", OutputDraft() as output:
            proposals.name_field(draft, output, table, fields)
    if verb in ("lookup", "match", "column", "sampled"):
        proposals.guess_fields(place.pipeline, draft, place.position, fields)
    return focus
