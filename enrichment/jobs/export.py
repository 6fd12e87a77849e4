"""Writing a version as CSV, and mailing the link."""

import codecs
from collections.abc import Iterator

from django.conf import settings
from django.utils import timezone

from enrichment.models import Export
from enrichment.stored import table_of
from enrichment.tables.exports import csv_of
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.downloads import link_to, publish
from lookupsite.files.pieces import Piece
from lookupsite.jobs.attempt import Attempt
from lookupsite.jobs.models import Status
from lookupsite.mail.sending import notify


def export(job: Attempt) -> None:
    exports = Export.objects.filter(id=job.subject)
    if (asked := exports.select_related("version__lookup").first()) is None:
        return
    with job.fenced():
        exports.update(status=Status.RUNNING)
    version = asked.version
    key = store.new_key(store.folder("exports", asked.id), ".csv")
    with store.create(key) as file:
        size = sum(file.write(part) for part in _parts(asked, job))
    with job.commit():
        name = f"{version.lookup.name} v{version.number}.csv"
        download = publish(name, [Piece(key, size)], title=f"Export of {version}")
        exports.update(status=Status.DONE, download=download, finished_at=timezone.now())
        notify(
            asked.notify,
            f"Your export of {version.lookup.name} is ready",
            [f"The link works for {settings.LINK_DAYS} days, for members who are signed in."],
            facts={"Version": str(version.number), "Rows": f"{version.rows:,}"},
            button=("Download file", link_to(download)),
        )


def fail(job: Attempt, refusal: Refusal) -> None:
    for asked in Export.objects.filter(id=job.subject):
        asked.status, asked.error = Status.FAILED, refusal.message
        asked.finished_at = timezone.now()
        asked.save()
        notify(asked.notify, f"Your export of {asked.version.lookup.name} failed", [asked.error])


def revive(job: Attempt) -> None:
    Export.objects.filter(id=job.subject).update(status=Status.QUEUED, error="", finished_at=None)


def _parts(asked: Export, job: Attempt) -> Iterator[bytes | memoryview]:
    if asked.version.needs_bom:
        yield codecs.BOM_UTF8
    yield from csv_of(table_of(asked.version), asked.raw, job.progress)
