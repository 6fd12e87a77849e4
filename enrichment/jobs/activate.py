"""Making a version active that first needs large indexes, or laying over the active one."""

from enrichment import hooks
from enrichment.actions.activating import BaseChanged, switch_back
from enrichment.jobs.build import build_on_active
from enrichment.models import LookupVersion
from enrichment.stored import delete_table, delete_table_later
from lookupsite.errors import Refusal
from lookupsite.jobs.attempt import Attempt, Superseded


def activate(job: Attempt) -> None:
    while version := LookupVersion.objects.filter(id=job.subject, activating=True).first():
        old_table = version.table_key
        try:
            if version.is_behind:
                build_on_active(version, job)
            hooks.prepare(version)
            with job.commit():
                switch_back(version)
                if version.table_key != old_table:
                    delete_table_later(old_table)
        except (BaseChanged, Refusal, Superseded) as error:
            if version.table_key != old_table:
                delete_table(version.table_key)
            if not isinstance(error, BaseChanged):
                raise


def fail(job: Attempt, refusal: Refusal) -> None:
    fault = {"code": refusal.code, **refusal.details}
    versions = LookupVersion.objects.filter(id=job.subject)
    versions.update(activating=False, error=refusal.message, fault=fault)


def revive(job: Attempt) -> None:
    LookupVersion.objects.filter(id=job.subject).update(activating=True, error="")
