"""Narrowing the list of lookups. The overview and the API take the same parameters."""

from typing import Any

import django_filters
import re2
from django import forms
from django.db.models import Q, QuerySet

from enrichment.forms import WordsField
from enrichment.models import Lookup, LookupVersion, VersionStatus, fold
from enrichment.services.tags import with_all_tags
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

NAME_OPS = ("contains", "equals", "matches")
STATUSES = (
    VersionStatus.ACTIVE,
    VersionStatus.PROCESSING,
    VersionStatus.HELD,
    VersionStatus.FAILED,
)

Lookups = QuerySet[Lookup]


class WordsFilter(django_filters.MultipleChoiceFilter):  # type: ignore[misc]
    @property
    def field(self) -> forms.Field:
        return WordsField()


class LookupFilter(django_filters.FilterSet):  # type: ignore[misc]
    name = django_filters.CharFilter(method="by_name", max_length=500, help_text="In any case.")
    name_op = django_filters.ChoiceFilter(
        choices=[(op, op) for op in NAME_OPS],
        method=lambda lookups, *_: lookups,
        help_text="How `name` is compared. `matches` takes a regular expression.",
    )
    status = django_filters.MultipleChoiceFilter(
        choices=[(status.value, status.label) for status in STATUSES],
        method="by_status",
        help_text="Any of these.",
    )
    tags = WordsFilter(method="by_tags", help_text="All of these.")

    def by_name(self, lookups: Lookups, _: str, name: str) -> Lookups:
        match self.form.cleaned_data.get("name_op"):
            case "equals":
                return lookups.filter(folded_name=fold(name))
            case "matches":
                pattern, names = _compile(name), lookups.values_list("id", "name")
                return lookups.filter(id__in=[id for id, each in names if pattern.search(each)])
        return lookups.filter(folded_name__contains=fold(name))

    def by_status(self, lookups: Lookups, _: str, statuses: list[str]) -> Lookups:
        """A lookup with a failed upload is failed, and active too if an earlier version is."""
        waiting = LookupVersion.objects.filter(status__in={*statuses} - {VersionStatus.FAILED})
        return lookups.filter(Q(latest__status__in=statuses) | Q(id__in=waiting.values("lookup")))

    def by_tags(self, lookups: Lookups, _: str, tags: list[str]) -> Lookups:
        return with_all_tags(lookups, tags)


def _compile(pattern: str) -> Any:
    """With RE2, because the database's own engine can be made to take exponential time."""
    options = re2.Options()
    options.case_sensitive = options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        message = f"The name pattern {quoted(pattern)} is not a regular expression: {reason}."
        raise Refusal(f"{message} Correct it, or use contains.") from None
