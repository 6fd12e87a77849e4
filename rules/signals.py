"""Receivers by which pipelines follow their lookups and tags.

Every command loads this module, so the engine is imported only by the functions that need it.
"""

from collections.abc import Iterator
from datetime import date
from functools import lru_cache

from django.db.models import Q, QuerySet
from django.dispatch import receiver
from msgspec.structs import replace

from enrichment import signals
from enrichment.models import Lookup, LookupVersion, Tag, fold
from enrichment.signals import Pin, Use
from lookupsite.engine.documents.document import LookupRule
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal
from lookupsite.signals import web_stopping
from lookupsite.tenants.audit import audit
from lookupsite.tenants.scope import page_url
from rules.models import Pipeline, Rule, Snapshot
from rules.services import usage

# URL names that take a pipeline's id. Its page loads each with htmx, below the rules.
pipeline_panels = ["rules:usage", "rules:destination"]


@receiver(web_stopping)
def save_usage(**_: object) -> None:
    usage.tally.flush()


@receiver(signals.count_usage)
def records_by_day(since: date, **_: object) -> dict[date, int]:
    return usage.records_by_day(since)


@receiver(signals.find_uses)
def uses_of(lookup: Lookup, **_: object) -> Iterator[Use]:
    rules = Rule.objects.filter(lookup=lookup, enabled=True)
    found = rules.order_by("pipeline__folded_name", "position")
    for pipeline_id, pipeline, rule in found.values_list("pipeline", "pipeline__name", "name"):
        yield Use(pipeline_id, pipeline, rule, page_url("rules:detail", pipeline_id))


@receiver(signals.find_column_uses)
def uses_of_column(lookup: Lookup, column: str, **_: object) -> Iterator[Use]:
    """Rules that are off count too, but not those that pin a version."""
    followers = Rule.objects.filter(lookup=lookup, pinned_version=None).select_related("pipeline")
    for row in followers.order_by("pipeline__folded_name", "position"):
        pipeline, rule = row.pipeline, row.pipeline.document.rules[row.position]
        if isinstance(rule, LookupRule) and column in rule.columns_used(lookup.current.names):
            yield Use(pipeline.id, pipeline.name, rule.name, pipeline.get_absolute_url())


@receiver(signals.find_pins)
def pins_of(lookup: Lookup, **_: object) -> Iterator[Pin]:
    ids = dict(lookup.versions.values_list("number", "id"))
    rules = Rule.objects.filter(lookup=lookup, pinned_version__isnull=False)
    for rule in rules.select_related("pipeline").defer("pipeline__saved", "pipeline__served"):
        if id := ids.get(rule.pinned_version or 0):
            reason = f"The rule {quoted(rule.name)} of {quoted(rule.pipeline.name)} pins it."
            yield Pin(id, reason, rule.enabled)
    for pipeline in Pipeline.objects.filter(preparing=True).exclude(served=""):
        for used in Snapshot.loads(pipeline.served).versions:
            yield Pin(used.version_id, f"Events of {quoted(pipeline.name)} still use it.")


@receiver(signals.pre_activate)
def prepare(version: LookupVersion, **_: object) -> None:
    """Build the indexes that rules will need of `version`, or refuse it for the rule it breaks."""
    for pipeline in _concerned(version.lookup):
        _prepare(pipeline, version)


@receiver(signals.post_activate)
def on_activated(version: LookupVersion, before: LookupVersion | None, **_: object) -> None:
    for pipeline in _concerned(version.lookup).select_for_update(no_key=True):
        _prepare(pipeline, version)  # already done, unless a rule was saved in between
        if pipeline.served:
            pipeline.served = Snapshot.loads(pipeline.served).with_version(version).dumps()
        pipeline.adopt(pipeline.snapshot.with_version(version, before))
        pipeline.save()


@receiver(signals.lookup_changed)
def relink(lookup: Lookup, **_: object) -> None:
    from rules.services.plans import link

    for pipeline in _concerned(lookup).select_for_update(no_key=True):
        was_broken = bool(pipeline.broken)
        lookups = [rule.lookup for rule in pipeline.rules.select_related("lookup__active")]
        pipeline.adopt(link(pipeline.document, lookups))
        pipeline.save()
        if bool(pipeline.broken) != was_broken:
            audit("resumed pipeline" if was_broken else "paused pipeline", pipeline, lookup.name)


@receiver(signals.tag_deleted)
def on_tag_deleted(tag: Tag, **_: object) -> None:
    tagged = Pipeline.objects.filter(id__in=tag.pipelines.values("id")).order_by("id")
    for pipeline in tagged.select_for_update(no_key=True):
        snapshot = pipeline.snapshot
        tags = [name for name in snapshot.document.tags if fold(name) != tag.folded_name]
        pipeline.adopt(replace(snapshot, document=replace(snapshot.document, tags=tags)))
        pipeline.save()


def _concerned(lookup: Lookup) -> QuerySet[Pipeline]:
    """One that is preparing may still serve events from rules that it no longer has."""
    users = Rule.objects.filter(lookup=lookup).values("pipeline")
    return Pipeline.objects.filter(Q(id__in=users) | Q(preparing=True)).order_by("id")


def _prepare(pipeline: Pipeline, version: LookupVersion) -> None:
    # Rules that a worker could not prepare are not in use, so they hold no version back.
    texts = {pipeline.served, "" if pipeline.preparing_error else pipeline.saved} - {""}
    for snapshot in (Snapshot.loads(text).with_version(version) for text in texts):
        followers = [
            rule
            for rule in snapshot.document.lookup_rules
            if (used := snapshot.version_of(rule)) and used.version_id == version.id
        ]
        try:
            _compile_once(snapshot.with_rules(followers).dumps(), version, version.table_key)
        except Refusal as refusal:
            raise Refusal(
                f"This version would break the pipeline {quoted(pipeline.name, 200)}. "
                f"{refusal.message}",
                "breaks_rule",
                pipeline=pipeline.id,
            ) from None


@lru_cache(maxsize=256)
def _compile_once(text: str, version: LookupVersion, table_key: str) -> None:
    """A second attempt at a version has another `table_key`, and needs its own indexes."""
    from lookupsite.engine.plan import compile_plan
    from rules.services.plans import tables_of

    snapshot = Snapshot.loads(text)
    compile_plan(snapshot.document, tables_of(snapshot, version))
