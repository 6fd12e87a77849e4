"""Making a large version active again, once its indexes are built."""

from enrichment import hooks
from enrichment.actions.activating import switch_back
from enrichment.models import LookupVersion
from lookupsite.errors import Refusal
from lookupsite.jobs.attempt import Attempt


def activate(job: Attempt) -> None:
    if version := LookupVersion.objects.filter(id=job.subject).first():
        hooks.prepare(version)
        with job.commit():
            switch_back(version)


def fail(job: Attempt, refusal: Refusal) -> None:
    LookupVersion.objects.filter(id=job.subject).update(activating=False, error=refusal.message)


def revive(job: Attempt) -> None:
    LookupVersion.objects.filter(id=job.subject).update(activating=True, error="")
