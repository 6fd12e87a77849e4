"""What workers do for lookups."""

import codecs
from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from enrichment import signals
from enrichment.models import BUILT, Export, Lookup, LookupVersion, Refresh, VersionStatus
from enrichment.services.builds import build_on_active
from enrichment.services.diffs import compute_and_store
from enrichment.services.history import compact, lookups_to_compact, queue_compaction
from enrichment.services.refreshes import check_refresh, queue_check
from enrichment.services.reviews import ask_for_review
from enrichment.services.storage import (
    delete_table,
    delete_table_later,
    lookup_folder,
    measure_versions,
    table_of,
)
from enrichment.services.versions import BaseChanged, finish_activation, switch_to
from lookupsite.engine.tables.export import csv_of
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.downloads import link_to, publish
from lookupsite.files.pieces import Piece
from lookupsite.files.web_addresses import is_url
from lookupsite.jobs.attempts import Attempt, Superseded
from lookupsite.jobs.models import JobStatus
from lookupsite.jobs.registry import job, periodic
from lookupsite.mail.services import absolute_url, notify
from lookupsite.tenants.audit import audit
from lookupsite.tenants.models import Member, Role, Tenant
from lookupsite.tenants.scope import acting


@periodic("lookups.queue_refreshes", seconds=60)
def queue_refreshes() -> None:
    now = timezone.now()
    due = Refresh.objects.filter(due_at__lte=now, lookup__removed_at=None)
    for schedule in due.select_related("tenant"):
        with acting(schedule.tenant, name="Scheduled refresh"), transaction.atomic():
            if due.filter(id=schedule.id).update(due_at=schedule.next_check()):
                queue_check(schedule)


@job("lookups.refresh")
def refresh_lookup(attempt: Attempt) -> None:
    if schedule := Refresh.objects.filter(id=attempt.subject).first():
        check_refresh(schedule, attempt)


@refresh_lookup.on_failure
def fail_refresh(attempt: Attempt, refusal: Refusal) -> None:
    for schedule in Refresh.objects.filter(id=attempt.subject):
        if schedule.error != refusal.message:  # one mail for a fault, however long it lasts
            mail_about(schedule.lookup, "failed", refusal.message)
        schedule.error, schedule.checked_at = refusal.message, timezone.now()
        schedule.save(update_fields=["error", "checked_at"])


def mail_about(
    lookup: Lookup, outcome: str, reason: str, version: LookupVersion | None = None
) -> None:
    admins = Member.objects.filter(role=Role.ADMIN).values_list("user__email", flat=True)
    owners = Refresh.objects.filter(lookup=lookup).values_list("owner", flat=True)
    notify(
        sorted({*admins, *owners} - {""}),
        f"The refresh of {lookup.name} {outcome}",
        [reason, "Rules go on using the version that was active before."],
        button=("Open the lookup", absolute_url((version or lookup).get_absolute_url())),
    )


@job("lookups.build")
def build_version(attempt: Attempt) -> None:
    while version := _unbuilt(attempt):
        build_on_active(version, attempt)
        reason = _reason_to_hold(version, version.parent)
        held = bool(reason) or version.spec.hold or version.lookup.review
        try:
            if not held:
                signals.pre_activate.send(LookupVersion, version=version)
            with attempt.commit():
                _finish(version, held, reason)
        except BaseChanged:
            delete_table(version.table_key)
        except (Refusal, Superseded):
            delete_table(version.table_key)
            raise


@build_version.on_failure
def fail_build(attempt: Attempt, refusal: Refusal) -> None:
    if (version := _unbuilt(attempt)) is None:
        return
    version.status, version.error = VersionStatus.FAILED, refusal.message
    version.fault = {"code": refusal.code, **refusal.details}
    version.save()
    if version.spec.scheduled:
        mail_about(version.lookup, "failed", version.error, version)


@build_version.on_retry
def retry_build(attempt: Attempt) -> None:
    failed = LookupVersion.objects.filter(id=attempt.subject, status=VersionStatus.FAILED)
    failed.update(status=VersionStatus.PROCESSING, error="", fault={})


def _unbuilt(attempt: Attempt) -> LookupVersion | None:
    return LookupVersion.objects.filter(id=attempt.subject, status=VersionStatus.PROCESSING).first()


def _reason_to_hold(version: LookupVersion, base: LookupVersion | None) -> str:
    newer = version.lookup.versions.filter(number__gt=version.number, status__in=BUILT)
    if newer.exists():
        return "It was retried after newer versions had been built."
    before, now = (base.rows or 0) if base else 0, version.rows or 0
    if version.spec.scheduled and now * 2 < before:
        return f"The refresh would drop over half of the rows, from {before:,} to {now:,}."
    if version.spec.scheduled and now * 2 == before:  # a download can be cut short unnoticed
        feeds = Refresh.objects.filter(version=version).values_list("address", flat=True)
        if any(map(is_url, feeds)):
            return f"The feed would drop half of the rows, from {before:,} to {now:,}."
    return ""


def _finish(version: LookupVersion, held: bool, reason: str) -> None:
    lookup: Lookup = version.lookup.locked()
    if lookup.active_id != version.parent_id:
        raise BaseChanged
    version.status = VersionStatus.HELD
    version.fault = {"code": "held", "reason": reason} if reason else {}
    version.save()
    if lookup.review:
        ask_for_review(version)
    elif not held:
        switch_to(lookup, version)
    elif reason and version.spec.scheduled:
        mail_about(lookup, "is held", f"{reason} Activate it, or discard it.", version)


@job("lookups.activate")
def activate_large_version(attempt: Attempt) -> None:
    while version := LookupVersion.objects.filter(id=attempt.subject, activating=True).first():
        old_table = version.table_key
        try:
            if version.is_behind:
                build_on_active(version, attempt)
            signals.pre_activate.send(LookupVersion, version=version)
            with attempt.commit():
                finish_activation(version)
                if version.table_key != old_table:
                    delete_table_later(old_table)
        except (BaseChanged, Refusal, Superseded) as error:
            if version.table_key != old_table:
                delete_table(version.table_key)
            if not isinstance(error, BaseChanged):
                raise


@activate_large_version.on_failure
def fail_activation(attempt: Attempt, refusal: Refusal) -> None:
    fault = {"code": refusal.code, **refusal.details}
    versions = LookupVersion.objects.filter(id=attempt.subject)
    versions.update(activating=False, error=refusal.message, fault=fault)


@activate_large_version.on_retry
def retry_activation(attempt: Attempt) -> None:
    LookupVersion.objects.filter(id=attempt.subject).update(activating=True, error="")


@job("lookups.export")
def write_export(attempt: Attempt) -> None:
    exports = Export.objects.filter(id=attempt.subject)
    if (asked := exports.select_related("version__lookup").first()) is None:
        return
    with attempt.fenced():
        exports.update(status=JobStatus.RUNNING)
    version = asked.version
    key = store.new_key(store.folder("exports", asked.id), ".csv")
    with store.create(key) as file:
        size = sum(file.write(part) for part in _csv_parts(asked, attempt))
    with attempt.commit():
        name = f"{version.lookup.name} v{version.number}.csv"
        download = publish(name, [Piece(key, size)], title=f"Export of {version}")
        exports.update(status=JobStatus.DONE, download=download, finished_at=timezone.now())
        notify(
            asked.notify,
            f"Your export of {version.lookup.name} is ready",
            [f"The link works for {settings.LINK_DAYS} days, for members who are signed in."],
            facts={"Version": str(version.number), "Rows": f"{version.rows:,}"},
            button=("Download file", link_to(download)),
        )


@write_export.on_failure
def fail_export(attempt: Attempt, refusal: Refusal) -> None:
    for asked in Export.objects.filter(id=attempt.subject):
        asked.status, asked.error = JobStatus.FAILED, refusal.message
        asked.finished_at = timezone.now()
        asked.save()
        notify(asked.notify, f"Your export of {asked.version.lookup.name} failed", [asked.error])


@write_export.on_retry
def retry_export(attempt: Attempt) -> None:
    Export.objects.filter(id=attempt.subject).update(
        status=JobStatus.QUEUED, error="", finished_at=None
    )


def _csv_parts(asked: Export, attempt: Attempt) -> Iterator[bytes | memoryview]:
    if asked.version.needs_bom:
        yield codecs.BOM_UTF8
    yield from csv_of(table_of(asked.version), asked.raw, attempt.progress)


@periodic("lookups.purge", seconds=3600)
def purge_expired() -> None:
    """Original files go afterwards, once nothing points at them."""
    cutoff = timezone.now() - timedelta(days=settings.REMOVED_LOOKUP_DAYS)
    for expired in Lookup.objects.filter(removed_at__lt=cutoff).select_related("tenant"):
        with acting(expired.tenant), transaction.atomic():
            lookup = expired.locked()
            if lookup.removed_at and not any(signals.answers(signals.check_needed, lookup=lookup)):
                audit("purged lookup", lookup)
                store.delete_later(lookup_folder(lookup))
                lookup.delete()


@periodic("lookups.queue_compactions", seconds=20)
def queue_compactions() -> None:
    for lookup in lookups_to_compact().select_related("tenant"):
        with acting(lookup.tenant), transaction.atomic():
            queue_compaction(lookup)


@job("lookups.compact", priority=-1)
def compact_history(attempt: Attempt) -> None:
    this = Lookup.objects.filter(id=attempt.args["lookup"])
    if lookup := this.first():
        started_at = timezone.now()
        compact(lookup, attempt)
        measure_versions(lookup)
        with attempt.commit():
            this.update(compacted_at=started_at)


@compact_history.on_failure
def fail_compaction(attempt: Attempt, refusal: Refusal) -> None:
    """Nothing is lost by waiting for the lookup's next change."""
    Lookup.objects.filter(id=attempt.args["lookup"]).update(compacted_at=timezone.now())


@periodic("lookups.measure_storage", seconds=600)
def measure_storage() -> None:
    for tenant in Tenant.objects.filter(id__in=Lookup.objects.values("tenant")):
        with acting(tenant):
            measure_versions()


@job("lookups.study")
def compare_or_check(attempt: Attempt) -> None:
    """Compare two versions, or check the health of one."""
    ids = attempt.args["versions"]
    versions = LookupVersion.objects.in_bulk(ids)
    if all(id in versions for id in ids):  # or one has been discarded meanwhile
        compute_and_store(*(versions[id] for id in ids))
