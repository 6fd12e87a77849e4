"""Signals through which the apps above this one follow lookups, and answer questions on them."""

from typing import Any, NamedTuple

from django.db.models import Case, Q, Sum, When
from django.db.models.functions import Coalesce
from django.dispatch import Signal, receiver

from enrichment.models import LookupVersion, VersionStatus
from lookupsite.signals import count_table_bytes


class Use(NamedTuple):
    pipeline_id: str
    pipeline: str
    rule: str
    url: str


class Pin(NamedTuple):
    """A reason not to delete a version."""

    version_id: str
    reason: str
    is_read: bool = True  # records are being enriched with it, so it stays whole


def answers(question: Signal, **arguments: object) -> list[Any]:
    return [answer for _, answer in question.send(None, **arguments)]


# Questions, which receivers answer.
find_uses = Signal()  # lookup: its `Use`s
find_column_uses = Signal()  # lookup, column: the `Use`s of that column of its active version
find_pins = Signal()  # lookup: the `Pin`s of its versions
check_needed = Signal()  # lookup: whether work under way needs it, so that it is not purged yet
count_usage = Signal()  # since: the records enriched on each day from that one

# Sent outside any transaction, before a version becomes active. Receivers may raise a Refusal.
pre_activate = Signal()  # version

# Sent inside the transaction that makes the change.
post_activate = Signal()  # version, before: the one that was active, or None
pre_discard = Signal()  # version, comment
lookup_changed = Signal()  # lookup, which was renamed, removed or restored
tag_deleted = Signal()  # tag

# URL names that take a version's id. The page of a held version loads each with htmx.
held_panels: list[str] = []


@receiver(count_table_bytes)
def table_bytes(**_: object) -> int:
    """A new version counts as the size of its cells, until its files have been measured."""
    is_whole = Q(status__in=(VersionStatus.ACTIVE, VersionStatus.HELD))
    size = Coalesce("stored_bytes", Case(When(is_whole, then="size")))
    return int(LookupVersion.objects.aggregate(total=Sum(size, default=0))["total"])
