"""Checking the bucket objects that lookups are refreshed from."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from enrichment.actions.creating import add_version
from enrichment.models import Lookup, LookupVersion, Refresh
from lookupsite.errors import Refusal
from lookupsite.files.buckets import bucket_file
from lookupsite.jobs.attempt import Attempt
from lookupsite.jobs.queue import enqueue
from lookupsite.mail.sending import absolute_url, notify
from lookupsite.tenants.models import Member, Role
from lookupsite.tenants.scope import acting, page_url


def queue_due() -> None:
    now = timezone.now()
    due = Refresh.objects.filter(due_at__lte=now, lookup__removed_at=None)
    for schedule in due.select_related("tenant"):
        with acting(schedule.tenant, name="Scheduled refresh"), transaction.atomic():
            if due.filter(id=schedule.id).update(due_at=now + timedelta(minutes=schedule.minutes)):
                enqueue("lookups.refresh", schedule.id, serial=schedule.id)


def refresh(job: Attempt) -> None:
    if (schedule := Refresh.objects.filter(id=job.subject).first()) is None:
        return
    file = bucket_file(schedule.address)
    with job.commit():
        unchanged = Refresh.objects.filter(id=schedule.id, address=schedule.address)
        still_wanted = unchanged.update(etag=file.etag, checked_at=timezone.now(), error="")
        if still_wanted and file.etag != schedule.etag:
            add_version(schedule.lookup, file, schedule.recipe, f"Refresh from {schedule.address}")


def fail(job: Attempt, refusal: Refusal) -> None:
    for schedule in Refresh.objects.filter(id=job.subject):
        if schedule.error != refusal.message:  # one mail for a fault, however long it lasts
            mail_about(schedule.lookup, "failed", refusal.message)
        schedule.error, schedule.checked_at = refusal.message, timezone.now()
        schedule.save(update_fields=["error", "checked_at"])


def mail_about(
    lookup: Lookup, outcome: str, reason: str, version: LookupVersion | None = None
) -> None:
    admins = Member.objects.filter(role=Role.ADMIN).values_list("user__email", flat=True)
    owners = Refresh.objects.filter(lookup=lookup).values_list("owner", flat=True)
    url = page_url("enrichment:detail", lookup.id)
    if version:
        url = page_url("enrichment:version", lookup.id, version.number)
    notify(
        sorted({*admins, *owners} - {""}),
        f"The refresh of {lookup.name} {outcome}",
        [reason, "Rules go on using the version that was active before."],
        button=("Open the lookup", absolute_url(url)),
    )
