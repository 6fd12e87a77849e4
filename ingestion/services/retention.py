"""Letting go of old runs' files. Their counts stay."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from enrichment.models import Lookup
from ingestion.models import Findings, Impact, Run
from lookupsite.files import store
from lookupsite.jobs.models import UNFINISHED, JobStatus
from lookupsite.tenants.scope import acting


def release_old_files() -> None:
    """A pipeline's latest finished run keeps its input, since held versions are tried on it."""
    later = Run.objects.filter(
        pipeline=OuterRef("pipeline"), status=JobStatus.DONE, created_at__gt=OuterRef("created_at")
    )
    latest = Q(status=JobStatus.DONE, pipeline__isnull=False) & ~Exists(later)
    replaying = Exists(Impact.objects.filter(run=OuterRef("id"), status__in=UNFINISHED))
    limit = timezone.now() - timedelta(days=settings.RESULT_DAYS)
    old = Run.objects.filter(~latest, ~replaying, finished_at__lt=limit, input__isnull=False)
    for run in list(old.select_related("tenant").only("tenant")):
        with acting(run.tenant), transaction.atomic():
            if old.filter(id=run.id).update(input=None):  # unless it has just been retried
                run.chunks.all().delete()
                Findings.objects.filter(run=run).delete()
                store.delete_later(run.folder)


def uses_lookup(lookup: Lookup) -> bool:
    under_way = Q(status__in=UNFINISHED, saved__contains=lookup.id)
    return Run.objects.filter(under_way).exists() or Impact.objects.filter(under_way).exists()
