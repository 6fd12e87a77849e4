"""The phrases, in HTML, with which pages describe rules and filters."""

from collections.abc import Iterable

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.text import Truncator

from enrichment.models import Lookup
from lookupsite.engine.documents.document import (
    Filter,
    LookupRule,
    Match,
    Output,
    Scalar,
    SetRule,
    as_text,
)
from lookupsite.engine.matching.registry import OPERATORS
from lookupsite.engine.names import counted
from lookupsite.engine.steps.filters import CONDITIONS
from lookupsite.tenants.scope import page_url

_PICKS = {
    "best": "where",
    "first": "in the first row where",
    "all": "in every row where",
    "split": "for the best rows where",
}
_MOST_VALUES = 8


def filter_words(when: Filter, nested: bool = False) -> str:
    if when.field:
        values = when.value if isinstance(when.value, list) else [when.value]
        shown = [constant_words(value) for value in values[:_MOST_VALUES] if value is not None]
        more = [f"{len(values) - _MOST_VALUES:,} more"] if len(values) > _MOST_VALUES else []
        label, case = CONDITIONS[when.op or ""].label, _case(when.ignore_case)
        test = _joined(" ", [field_words(when.field), label, _joined(", ", shown + more)])
        return format_html("{}{}", test, case)
    members = [filter_words(member, nested=True) for member in when.all or when.any or ()]
    words = _joined(" and " if when.all else " or ", members)
    return format_html("({})", words) if nested and len(members) > 1 else words


def lookup_words(rule: LookupRule, lookup: Lookup | None) -> str:
    table = rule.lookup
    if lookup and not lookup.removed_at:
        table = format_html('<a href="{}">{}</a>', page_url("enrichment:detail", lookup.id), table)
    outputs = list(map(output_words, rule.output))
    return format_html(
        "Look in {}{} {} {}<br>{}{}",
        table,
        f" (version {rule.version})" if rule.version else "",
        _PICKS[rule.pick],
        _lines(map(_match_words, rule.match)),
        format_html("Set {}", _lines(outputs)) if outputs else "Add the row's other columns",
        _split_words(rule) if rule.pick == "split" else "",
    )


def formula_words(rule: SetRule) -> str:
    return format_html("<code>{}</code>{}", rule.formula, _places_words(rule.round))


def _split_words(rule: LookupRule) -> str:
    if not rule.amounts:
        return SafeString("<br>Copy the record for each row")
    basis = "evenly"
    if rule.share:
        basis = format_html("by {}", _column(rule.share))
    elif rule.share_by:
        basis = format_html("by the direct spend in {}", field_words(rule.share_by))
    amounts = _joined(" and ", map(field_words, rule.amounts))
    return format_html("<br>Split {} among them {}{}", amounts, basis, _places_words(rule.round))


def _places_words(places: int | None) -> str:
    return "" if places is None else f", to {counted(places, 'decimal place')}"


def _match_words(match: Match) -> str:
    given = field_words(match.field) if match.field else constant_words(match.value)
    words = [
        "the current time" if match.now else given,
        OPERATORS[match.op or "exact"].label,
        _column(match.column),
    ]
    words += ["to", _column(match.end_column)] if match.end_column else []
    manner = " as a number" if match.as_number else _case(match.ignore_case)
    return format_html("{}{}", _joined(" ", words), manner)


def output_words(output: Output, value: str = "") -> str:
    """`value` says what is written, where that is neither a column nor a constant."""
    return format_html(
        "{}{} to {}{}",
        field_words(output.field),
        ", if it is empty," if output.write == "if_empty" else "",
        value or (_column(output.column) if output.column else constant_words(output.value)),
        ""
        if output.default is None
        else format_html(", or else {}", constant_words(output.default)),
    )


def _case(ignored: bool) -> str:
    return " in any case" if ignored else ""


def field_words(name: str) -> str:
    return format_html('<span class="token">{}</span>', name)


def _column(name: str) -> str:
    return format_html('<span class="token column">{}</span>', name)


def constant_words(value: Scalar | None) -> str:
    text = Truncator(as_text("" if value is None else value)).chars(80)
    return format_html("<q>{}</q>" if isinstance(value, str) else "<b>{}</b>", text)


def _lines(parts: Iterable[str]) -> SafeString:
    return _joined(SafeString("<br>and "), parts)


def _joined(separator: str, parts: Iterable[str]) -> SafeString:
    return format_html_join(separator, "{}", ((part,) for part in parts if part))
