"""Choosing the version that rules use, and discarding ones that never will be."""

from contextlib import nullcontext, suppress

from django.db import transaction
from django.utils import timezone
from msgspec import to_builtins
from msgspec.structs import replace

from enrichment import hooks
from enrichment.actions.creating import QUICK_BYTES, at_once
from enrichment.models import Lookup, LookupVersion, Status
from enrichment.stored import version_folder
from lookupsite.errors import Conflict, Refusal
from lookupsite.files import store
from lookupsite.jobs.queue import cancel, enqueue
from lookupsite.tenants.audit import audit
from lookupsite.tenants.models import AuditEntry

# Indexes are quicker to build than a table is, and most are on the shelf already.
_QUICK_INDEX_BYTES = 8 * QUICK_BYTES


class BaseChanged(Exception):
    """Somebody made another version active while this one was being built."""


def activate_version(version: LookupVersion) -> LookupVersion:
    """A held merge or edit is laid over the version that is active now.

    A large version is left `activating`, while a worker builds it or the indexes that rules need.
    """
    if not version.is_built:
        raise Refusal(
            f"Version {version.number} cannot be made active, because its status is "
            f"{version.status}. Choose a previous or a held one.",
            "not_ready",
        )
    is_quick = (version.size or 0) <= _QUICK_INDEX_BYTES or version.status == Status.ACTIVE
    if is_quick and not version.is_behind:
        with suppress(BaseChanged):
            hooks.prepare(version)
            with transaction.atomic():
                switch_back(version)
            return version
    is_small = version.is_behind and (version.size or 0) <= QUICK_BYTES
    with at_once(version.lookup) if is_small else nullcontext(), transaction.atomic():
        idle = LookupVersion.objects.filter(id=version.id, activating=False)
        if idle.update(activating=True, error=""):
            enqueue("lookups.activate", version.id, serial=version.lookup_id)
    version.refresh_from_db()
    if version.error:
        raise refusal_of(version)
    return version


def switch_back(version: LookupVersion) -> None:
    """Make a prepared version active, because somebody asked."""
    lookup = version.lookup = version.lookup.locked()
    if (stored := lookup.versions.filter(id=version.id).first()) is None:
        raise Refusal(f"Version {version.number} has just been discarded.")
    if stored.status != version.status:  # somebody else has activated it meanwhile
        version.refresh_from_db()
    elif version.is_behind:
        raise BaseChanged
    version.activating, version.error, version.fault = False, "", {}
    version.save()
    if lookup.active_id != version.id:
        switch_to(lookup, version)
        audit("activated version", version)


def refusal_of(version: LookupVersion) -> Refusal:
    """Why it could not be built or activated."""
    is_conflict = version.fault["code"] in ("edit_conflict", "nothing")
    return (Conflict if is_conflict else Refusal)(version.error, **version.fault)


def switch_to(lookup: Lookup, version: LookupVersion) -> None:
    """`lookup` is locked, and `version` is prepared."""
    lookup.versions.filter(status=Status.ACTIVE).update(status=Status.PREVIOUS)
    version.lookup, version.status = lookup, Status.ACTIVE
    version.save(update_fields=["status"])
    lookup.active, lookup.updated_at = version, timezone.now()
    if version.file_id and not version.recipe.template:
        # Whether there is a header shows in the columns' names.
        chosen = replace(version.recipe.options.over(lookup.usual_options), header=None)
        lookup.file_options = to_builtins(chosen)
    lookup.save()
    hooks.on_activated(version)


@transaction.atomic
def discard_version(version: LookupVersion) -> None:
    cancel(version.id)
    lookup = version.lookup.locked()
    if not lookup.versions.filter(id=version.id, status__in=(Status.HELD, Status.FAILED)).exists():
        raise Refusal("Only a held or a failed version can be discarded. The others are history.")
    if (latest := lookup.versions.exclude(id=version.id).first()) is None:
        raise Refusal("This is the lookup's only version. Remove the lookup instead.")
    lookup.latest = latest
    lookup.save()
    audit("discarded version", version)
    store.delete_later(version_folder(version))
    version.delete()


@transaction.atomic
def withdraw_version(failed: LookupVersion) -> None:
    """For changes that go back to their author's form: they leave no trace, and no number."""
    lookup = failed.lookup.locked()
    AuditEntry.objects.filter(object_id=failed.id).delete()
    lookup.last_number -= lookup.last_number == failed.number
    failed.delete()
    lookup.latest = lookup.versions.first()
    lookup.save()
