"""Versions: making, activating and discarding them."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import timedelta

import msgspec
from django.db import transaction
from django.utils import timezone
from msgspec import to_builtins
from msgspec.structs import replace

from enrichment import signals
from enrichment.models import Lookup, LookupVersion, Refresh, VersionStatus
from enrichment.services.columns import check_nothing_used_is_dropped
from enrichment.services.lookups import save_named
from enrichment.services.reviews import approve, tell_authors, why_not_mine
from enrichment.services.storage import version_folder
from enrichment.services.tags import tags_named
from lookupsite.common.limits import lookup_limits
from lookupsite.engine.names import quoted
from lookupsite.engine.tables.columns import check_type_names
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.errors import Conflict, Forbidden, Refusal
from lookupsite.files import store
from lookupsite.files.models import StoredFile
from lookupsite.files.quotas import check_storage
from lookupsite.jobs.queue import cancel, enqueue
from lookupsite.jobs.worker import in_process
from lookupsite.tenants.audit import audit
from lookupsite.tenants.models import AuditEntry
from lookupsite.tenants.scope import current_name, current_user

QUICK_BYTES = 16 << 20  # work on a table up to this size need not leave the request


@transaction.atomic
def create_lookup(
    name: str,
    file: StoredFile | None,
    spec: ImportSpec,
    *,
    description: str = "",
    tags: Iterable[str] = (),
    version_description: str = "",
) -> Lookup:
    if not spec.key:
        raise Refusal(
            "A lookup needs a key. Name the column, or columns, that tell its rows apart."
        )
    lookup = Lookup(description=description)
    save_named(lookup, name)
    lookup.tags.set(tags_named(tags))
    audit("created lookup", lookup)
    add_version(lookup, file, spec, version_description)
    lookup.refresh_from_db()
    return lookup


@transaction.atomic
def add_version(
    lookup: Lookup,
    file: StoredFile | None,
    spec: ImportSpec,
    description: str = "",
    contributors: Iterable[str] = (),
) -> LookupVersion:
    """`contributors` are the members who had a part in it, besides whoever is acting."""
    check_type_names(spec.types)
    if file:
        lookup_limits().check_file(file.size)
    check_storage()
    lookup = lookup.locked()
    if lookup.removed_at:
        raise Refusal(f"The lookup {quoted(lookup.name)} has been removed. Restore it first.")
    if lookup.latest and not lookup.active:  # nothing is built yet, so follow the last attempt
        spec = spec.completed(lookup.latest)
        if spec.options.header is None and spec.key == lookup.latest.key:
            header = lookup.latest.spec.options.header
            spec = replace(spec, options=replace(spec.options, header=header))
    expected = spec.completed(lookup.active)
    if spec.scheduled:  # it is the work of whoever set the refresh up
        contributors = Refresh.objects.filter(lookup=lookup).values_list("owner", flat=True)
    elif user := current_user():
        contributors = [*contributors, user.email]
    lookup.last_number += 1
    lookup.latest = version = LookupVersion.objects.create(
        lookup=lookup,
        number=lookup.last_number,
        parent=lookup.active,
        author=current_name(),
        contributors=sorted(set(contributors) - {""}),
        description=description,
        file=file,
        spec_data=msgspec.to_builtins(spec),
        key=expected.key,
        duplicates="" if expected.duplicates_once else expected.kept_rows or "",
        empty_values=expected.empty_values or [],
    )
    lookup.updated_at = timezone.now()
    lookup.save()
    enqueue("lookups.build", version.id, serial=lookup.id, size=file.size if file else 0)
    audit("added version", version, description)
    return version


@transaction.atomic
def retry_version(
    failed: LookupVersion, fixes: ImportSpec, overwrite: bool = False
) -> LookupVersion:
    """Another version from a failed one's file or changes, with `fixes` laid over its spec."""
    if failed.status != VersionStatus.FAILED:
        raise Refusal(f"Version {failed.number} has not failed, so there is nothing to fix.")
    failed.lookup = failed.lookup.locked()
    if later := failed.overtaken_by:
        raise Conflict(
            f"Version {later.number} has come since version {failed.number} failed, and fixing "
            "that would undo it. If you still need the file, upload it as a new version.",
            "overtaken",
        )
    spec = failed.spec.with_fixes(fixes, overwrite)
    spec = replace(spec, retry_of=spec.retry_of or failed.number)
    return add_version(failed.lookup, failed.file, spec, failed.description, failed.contributors)


def at_once(lookup: Lookup) -> AbstractContextManager[None]:
    """Build the block's versions on leaving it, if the table is small and nothing is ahead."""
    small = lookup.active is not None and (lookup.active.size or 0) <= QUICK_BYTES
    is_quick = small and lookup.status != VersionStatus.PROCESSING
    return in_process(follow_on=False) if is_quick else nullcontext()


# Indexes are quicker to build than a table is, and most are stored already.
_QUICK_INDEX_BYTES = 8 * QUICK_BYTES


class BaseChanged(Exception):
    """Somebody made another version active while this one was being built."""


def activate_version(version: LookupVersion, comment: str = "") -> LookupVersion:
    """A held merge or edit is laid over the version that is active now.

    A large version is left `activating`, while a worker builds it or the indexes that rules need.
    Under review, going back to a previous version gives a new one, which is held.
    """
    if not version.is_built:
        raise Refusal(
            f"Version {version.number} cannot be made active, because its status is "
            f"{version.status}. Choose a previous or a held one.",
            "not_ready",
        )
    if version.status == VersionStatus.PREVIOUS and version.lookup.review:
        return _roll_back_under_review(version, comment)
    if version.status == VersionStatus.HELD:
        approve(version, comment)
    is_quick = (version.size or 0) <= _QUICK_INDEX_BYTES or version.status == VersionStatus.ACTIVE
    if is_quick and not version.is_behind:
        with suppress(BaseChanged):
            signals.pre_activate.send(LookupVersion, version=version)
            with transaction.atomic():
                finish_activation(version)
            return version
    is_small = version.is_behind and (version.size or 0) <= QUICK_BYTES
    with at_once(version.lookup) if is_small else nullcontext(), transaction.atomic():
        idle = LookupVersion.objects.filter(id=version.id, activating=False)
        if idle.update(activating=True, error=""):
            enqueue(
                "lookups.activate", version.id, serial=version.lookup_id, size=version.size or 0
            )
    version.refresh_from_db()
    if version.error:
        raise refusal_of(version)
    return version


def _roll_back_under_review(old: LookupVersion, comment: str) -> LookupVersion:
    """Asking for a rollback that another member has already asked for approves it."""
    waiting = (VersionStatus.PROCESSING, VersionStatus.HELD)
    asked = old.lookup.versions.filter(spec_data__restores=old.number, status__in=waiting).first()
    if asked:
        is_approval = asked.status == VersionStatus.HELD and not why_not_mine(asked)
        return activate_version(asked, comment) if is_approval else asked
    description = f"Back to version {old.number}" + f": {comment}" * bool(comment)
    with at_once(old.lookup) if (old.size or 0) <= QUICK_BYTES else nullcontext():
        version = add_version(old.lookup, None, ImportSpec(restores=old.number), description)
    version.refresh_from_db()
    return version


def finish_activation(version: LookupVersion) -> None:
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
        audit("activated version", version, version.comment)


def refusal_of(version: LookupVersion) -> Refusal:
    """Why it could not be built or activated."""
    is_conflict = version.fault["code"] in ("edit_conflict", "nothing", "in_use")
    return (Conflict if is_conflict else Refusal)(version.error, **version.fault)


def switch_to(lookup: Lookup, version: LookupVersion) -> None:
    """`lookup` is locked, and `version` is prepared."""
    if lookup.review and not version.approved_by:  # review was turned on while it was on its way
        raise Forbidden(
            f"Version {version.number} now needs a review. Activate it again.", "review"
        )
    before, version.lookup = lookup.active, lookup
    if version.status == VersionStatus.HELD:
        check_nothing_used_is_dropped(version)
        if version.approved_by:
            tell_authors(version, "approved", version.approved_by, version.comment)
    lookup.versions.filter(status=VersionStatus.ACTIVE).update(status=VersionStatus.PREVIOUS)
    version.status = VersionStatus.ACTIVE
    version.save(update_fields=["status"])
    # HTTP dates count whole seconds, and a client that asks by date must see every change.
    earliest = (lookup.activated_at or lookup.updated_at) + timedelta(seconds=bool(lookup.active))
    lookup.active, lookup.updated_at = version, timezone.now()
    lookup.activated_at = max(lookup.updated_at, earliest)
    if version.file_id and not version.spec.template:
        # Whether there is a header shows in the columns' names.
        chosen = replace(version.spec.options.over(lookup.usual_options), header=None)
        lookup.file_options = to_builtins(chosen)
    lookup.save()
    signals.post_activate.send(LookupVersion, version=version, before=before)


@transaction.atomic
def discard_version(version: LookupVersion, comment: str = "") -> None:
    cancel(version.id)
    lookup = version.lookup.locked()
    if not lookup.versions.filter(
        id=version.id, status__in=(VersionStatus.HELD, VersionStatus.FAILED)
    ).exists():
        problem = f"Version {version.number} is not held or failed, so it cannot be discarded."
        raise Refusal(f"{problem} To undo a change, make an earlier version active again.")
    if (latest := lookup.versions.exclude(id=version.id).first()) is None:
        raise Refusal("This is the lookup's only version. Remove the lookup instead.")
    lookup.latest = latest
    lookup.save()
    audit("discarded version", version, comment)
    if version.status == VersionStatus.HELD and (lookup.review or comment):
        tell_authors(version, "turned down", current_name(), comment)
    signals.pre_discard.send(None, version=version, comment=comment)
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
