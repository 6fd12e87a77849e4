"""What the menus of the rule form offer."""

from typing import Any

from enrichment.models import Lookup, LookupVersion, Status
from rules.engine.conditions import CONDITIONS
from rules.engine.operators import CASELESS_OPERATORS, OPERATORS
from rules.forms.drafts import LIST_OPS
from rules.forms.filters import BARE_OPS, CASELESS_OPS

FILTER_CHOICES = {
    "modes": [("all", "all of these (AND)"), ("any", "any of these (OR)")],
    "conditions": [(name, condition.label) for name, condition in CONDITIONS.items()],
    "list_conditions": LIST_OPS,
    "bare_conditions": BARE_OPS,
    "caseless_conditions": CASELESS_OPS,
}
RULE_CHOICES = FILTER_CHOICES | {
    "kinds": [
        ("lookup", "Look up", "a value in a table"),
        ("extract", "Extract", "a part of a field"),
        ("set", "Set", "a field to some text"),
        ("drop", "Drop", "unwanted records"),
    ],
    "operators": [(name, operator.label) for name, operator in OPERATORS.items()],
    "examples": {name: operator.example for name, operator in OPERATORS.items()},
    "caseless_operators": CASELESS_OPERATORS,
    "ways": [("json_key", "the JSON key"), ("pattern", "what fits the pattern")],
    "picks": [
        ("best", "take the best: the most specific row"),
        ("first", "take the first row in the table"),
        ("all", "take them all, as a list"),
    ],
}
_LISTED_VERSIONS = 50


def lookup_choices(version: LookupVersion | None) -> dict[str, Any]:
    usable = Lookup.objects.present().filter(active__isnull=False).order_by("folded_name")
    choices: dict[str, Any] = {
        "lookups": [("", "Choose a lookup…"), *usable.values_list("name", "name")]
    }
    columns = [(name, name) for name in version.names] if version else []
    numbers = []
    if version:
        built = version.lookup.versions.filter(status__in=[Status.ACTIVE, Status.PREVIOUS])
        newest = built.order_by("-number").values_list("number", flat=True)[:_LISTED_VERSIONS]
        numbers = sorted({*newest, version.number}, reverse=True)
    return choices | {
        "versions": [
            ("", "its active version"),
            *((str(n), f"always version {n}") for n in numbers),
        ],
        "columns": columns,
        "ends": [*columns, ("", "the next row's start")],
        "returns": [*columns, ("", "a constant…")],
    }
