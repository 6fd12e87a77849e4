"""The figures above the list of lookups."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta

from django.db.models import Count, Sum
from django.utils import timezone

from enrichment import hooks
from enrichment.models import Lookup

DAYS = 30


@dataclass(frozen=True)
class Totals:
    lookups: int
    rows: int
    size: int
    enriched: dict[date, int]  # records on each of the last days, oldest first


def totals() -> Totals:
    days = [timezone.localdate() - timedelta(days=ago) for ago in reversed(range(DAYS))]
    enriched: Counter[date] = Counter()
    for usage in hooks.usage(days[0]):
        enriched.update(usage)
    sums = Lookup.objects.present().aggregate(
        lookups=Count("id"),
        rows=Sum("active__rows", default=0),
        size=Sum("active__size", default=0),
    )
    return Totals(**sums, enriched={day: enriched[day] for day in days})
