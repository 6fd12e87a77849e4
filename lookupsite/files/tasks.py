"""Deleting files: those asked for, old results, and inputs that nothing refers to."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, ManyToOneRel, OuterRef, QuerySet
from django.utils import timezone

from lookupsite.files import store
from lookupsite.files.models import Download, StoredFile
from lookupsite.jobs.attempts import Attempt
from lookupsite.jobs.registry import job, periodic


@periodic("downloads.expire", seconds=3600)
def expire_results() -> None:
    old = Download.objects.filter(
        available=True, keep=False, created_at__lt=_ago(settings.RESULT_DAYS)
    )
    for download_id in list(old.values_list("id", flat=True)):
        with transaction.atomic():
            for download in old.filter(id=download_id):
                store.delete_keys_later([key for key, _ in download.pieces])
                download.available = False
                download.save(update_fields=["available"])


@periodic("files.expire", seconds=3600)
def remove_unused_files() -> None:
    unused = _unreferenced().filter(created_at__lt=_ago(settings.UPLOAD_DAYS))
    for file in list(unused):
        if not file.finished:
            store.backend().abort_upload(file)
        with transaction.atomic():
            if unused.filter(id=file.id).delete()[0] and file.key:
                store.delete_keys_later([file.key])


def _unreferenced() -> QuerySet[StoredFile]:
    """Every model that points at a file is asked, so that a new one needs no line here."""
    files = StoredFile.objects.all()
    for relation in StoredFile._meta.get_fields(include_hidden=True):
        # A set of files keeps its members, and is not kept by them.
        if isinstance(relation, ManyToOneRel) and relation.field.name != "from_storedfile":
            owners = relation.field.model._base_manager
            files = files.exclude(Exists(owners.filter(**{relation.field.name: OuterRef("id")})))
    return files


def _ago(days: int) -> datetime:
    return timezone.now() - timedelta(days=days)


@job("files.delete", priority=-1)
def delete_as_asked(attempt: Attempt) -> None:
    if "folder" in attempt.args:
        store.delete_folder(attempt.args["folder"], attempt.args["keep"])
    else:
        store.delete(*attempt.args["keys"])
