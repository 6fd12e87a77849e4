"""Lookups: finding, naming, removing and counting them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import msgspec
from django.db import IntegrityError, transaction
from django.db.models import Count, Sum
from django.utils import timezone

from enrichment import signals
from enrichment.models import BUILT, NAME_LENGTH, Lookup, LookupVersion, VersionStatus, fold
from enrichment.services.tags import tags_named
from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.names import quoted, suggest_name
from lookupsite.errors import Conflict, Forbidden, Refusal
from lookupsite.tenants.audit import audit


def lookup_named(name: str) -> Lookup | None:
    lookup: Lookup | None = (
        Lookup.objects.present().filter(folded_name=fold(name)).select_related("active").first()
    )
    return lookup


def find_lookup(name: str) -> Lookup:
    if lookup := lookup_named(name):
        return lookup
    if Lookup.objects.filter(folded_name=fold(name)).exists():
        raise Refusal(f"The lookup {quoted(name)} has been removed. Restore it first.", "removed")
    nearest = suggest_name(name, list(Lookup.objects.present().values_list("name", flat=True)))
    raise Refusal(f"There is no lookup {quoted(name)}. {nearest or 'Create it first.'}", "unknown")


def find_version(lookup: Lookup, number: int | None = None, held: bool = False) -> LookupVersion:
    """That version, or the active one, if it has rows to use. A held one counts only if `held`."""
    name = quoted(lookup.name)
    if number is None:
        if lookup.active is None:
            fix = (
                "Fix it first"
                if lookup.status == VersionStatus.FAILED
                else "Wait until it is ready"
            )
            raise Refusal(f"The lookup {name} has no active version yet. {fix}.", "not_ready")
        return lookup.active
    version = lookup.versions.filter(number=number).first()
    if version is None:
        raise Refusal(f"The lookup {name} has no version {number}.", "unknown")
    if version.status not in BUILT or (version.status == VersionStatus.HELD and not held):
        raise Refusal(
            f"Version {number} of {name} cannot be used, because its status is {version.status}. "
            "Choose another.",
            "not_ready",
        )
    return version


@transaction.atomic
def describe_lookup(
    lookup: Lookup,
    name: str | None = None,
    description: str | None = None,
    tags: Iterable[str] | None = None,
    file_options: Mapping[str, object] | None = None,
) -> Lookup:
    """Whatever is None stays as it is."""
    lookup = lookup.locked()
    old_name = lookup.name
    if name is not None and name.strip() != old_name:
        _refuse_if_reviewed(lookup, "renamed")
    if description is not None:
        lookup.description = description
    if file_options is not None:
        try:
            lookup.file_options = msgspec.to_builtins(msgspec.convert(file_options, FileOptions))
        except msgspec.ValidationError as error:
            raise Refusal(f"file_options cannot be used: {error}.") from None
    if tags is not None:
        lookup.tags.set(tags_named(tags))
    save_named(lookup, old_name if name is None else name)
    if lookup.name == old_name:
        audit("changed lookup", lookup)
    else:
        signals.lookup_changed.send(Lookup, lookup=lookup)
        audit("renamed lookup", lookup, f"from {old_name}")
    return lookup


def _refuse_if_reviewed(lookup: Lookup, done: str) -> None:
    """Its name would be free for a table that nobody reviews, and programs ask for it by name."""
    if lookup.review:
        raise Forbidden(
            f"Changes to {quoted(lookup.name, 200)} are reviewed, so it cannot be {done}. An "
            "admin must turn review off first.",
            "review",
        )


def check_name(name: str, lookup: Lookup | None = None) -> None:
    """Refuse a name that `lookup`, or a new one, cannot have."""
    if not 0 < len(name) <= NAME_LENGTH or any(character < " " for character in name):
        raise Refusal(
            f"{quoted(name)} cannot be a lookup's name. Use 1 to {NAME_LENGTH} characters, on "
            "one line.",
            "name",
        )
    if lookup_named(name) not in (None, lookup):
        raise _taken(name)


def save_named(lookup: Lookup, name: str) -> None:
    lookup.name = name.strip()
    check_name(lookup.name, lookup)
    try:
        lookup.save()
    except IntegrityError:  # somebody took it just now
        raise _taken(name) from None


def _taken(name: str) -> Refusal:
    return Refusal(
        f"There is already a lookup with the name {quoted(name)}. Choose another name, or add a "
        "version to that one.",
        "name",
    )


def uses_of(lookup: Lookup) -> list[signals.Use]:
    return [use for uses in signals.answers(signals.find_uses, lookup=lookup) for use in uses]


@transaction.atomic
def remove_lookup(lookup: Lookup, confirmed: bool = False) -> None:
    lookup = lookup.locked()
    _refuse_if_reviewed(lookup, "removed")
    if (uses := uses_of(lookup)) and not confirmed:
        pipelines = ", ".join(quoted(name, 200) for name in dict.fromkeys(u.pipeline for u in uses))
        raise Conflict(
            f"The lookup {quoted(lookup.name, 200)} is used by {pipelines}. Removing it pauses "
            "whatever uses it. To go ahead, send confirm=true.",
            "in_use",
            used_by=[
                {"pipeline_id": use.pipeline_id, "pipeline": use.pipeline, "rule": use.rule}
                for use in uses
            ],
        )
    lookup.removed_at = lookup.removed_at or timezone.now()
    lookup.save()
    signals.lookup_changed.send(Lookup, lookup=lookup)
    audit("removed lookup", lookup)


@transaction.atomic
def restore_lookup(lookup: Lookup, name: str = "") -> Lookup:
    """`name` is for when another lookup has taken the old one."""
    lookup = lookup.locked()
    if lookup.removed_at is None:
        raise Refusal(f"The lookup {quoted(lookup.name)} has not been removed.")
    lookup.removed_at = None
    save_named(lookup, name or lookup.name)
    signals.lookup_changed.send(Lookup, lookup=lookup)
    audit("restored lookup", lookup)
    return lookup


DAYS = 30


@dataclass(frozen=True)
class LookupTotals:
    lookups: int
    rows: int
    size: int
    enriched: dict[date, int]  # records on each of the last days, oldest first


def totals() -> LookupTotals:
    days = [timezone.localdate() - timedelta(days=ago) for ago in reversed(range(DAYS))]
    enriched: Counter[date] = Counter()
    for usage in signals.answers(signals.count_usage, since=days[0]):
        enriched.update(usage)
    sums = Lookup.objects.present().aggregate(
        lookups=Count("id"),
        rows=Sum("active__rows", default=0),
        size=Sum("active__size", default=0),
    )
    return LookupTotals(**sums, enriched={day: enriched[day] for day in days})
