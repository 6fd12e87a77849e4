"""Making lookups and their versions. A worker builds each version afterwards."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

import msgspec
from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from enrichment.actions.naming import save_named
from enrichment.models import Lookup, LookupVersion, Status
from enrichment.recipes import Recipe
from enrichment.tables.columns import check_type_names
from enrichment.tags import tags_named
from lookupsite.errors import Conflict, Refusal
from lookupsite.files.models import StoredFile
from lookupsite.jobs.inprocess import in_process
from lookupsite.jobs.queue import enqueue
from lookupsite.limits import lookup_limits
from lookupsite.tabular.names import quoted
from lookupsite.tenants.audit import audit
from lookupsite.tenants.scope import current_name

QUICK_BYTES = 16 << 20  # work on a table up to this size need not leave the request


@transaction.atomic
def create_lookup(
    name: str,
    file: StoredFile,
    recipe: Recipe,
    *,
    description: str = "",
    tags: Iterable[str] = (),
    version_description: str = "",
) -> Lookup:
    if not recipe.key:
        raise Refusal(
            "A lookup needs a key. Name the column, or columns, that tell its rows apart."
        )
    lookup = Lookup(description=description)
    save_named(lookup, name)
    lookup.tags.set(tags_named(tags))
    audit("created lookup", lookup)
    add_version(lookup, file, recipe, version_description)
    lookup.refresh_from_db()
    return lookup


@transaction.atomic
def add_version(
    lookup: Lookup, file: StoredFile | None, recipe: Recipe, description: str = ""
) -> LookupVersion:
    check_type_names(recipe.types)
    if file:
        lookup_limits().check_file(file.size)
    lookup = lookup.locked()
    if lookup.removed_at:
        raise Refusal(f"The lookup {quoted(lookup.name)} has been removed. Restore it first.")
    if lookup.latest and not lookup.active:  # nothing is built yet, so follow the last attempt
        recipe = recipe.completed(lookup.latest)
        if recipe.options.header is None and recipe.key == lookup.latest.key:
            header = lookup.latest.recipe.options.header
            recipe = replace(recipe, options=replace(recipe.options, header=header))
    expected = recipe.completed(lookup.active)
    lookup.last_number += 1
    lookup.latest = version = LookupVersion.objects.create(
        lookup=lookup,
        number=lookup.last_number,
        parent=lookup.active,
        author=current_name(),
        description=description,
        file=file,
        recipe_data=msgspec.to_builtins(recipe),
        key=expected.key,
        duplicates="" if expected.duplicates_once else expected.kept_rows or "",
        empty_values=expected.empty_values or [],
    )
    lookup.updated_at = timezone.now()
    lookup.save()
    enqueue("lookups.build", version.id, serial=lookup.id)
    audit("added version", version, description)
    return version


@transaction.atomic
def retry_version(failed: LookupVersion, mends: Recipe, overwrite: bool = False) -> LookupVersion:
    """Another version from a failed one's file or changes, with `mends` laid over its recipe."""
    if failed.status != Status.FAILED:
        raise Refusal(f"Version {failed.number} has not failed, so there is nothing to mend.")
    failed.lookup = failed.lookup.locked()
    if later := failed.overtaken_by:
        raise Conflict(
            f"Version {later.number} has come since version {failed.number} failed, and mending "
            "that would undo it. If you still need the file, upload it as a new version.",
            "overtaken",
        )
    recipe = failed.recipe.mended(mends, overwrite)
    recipe = replace(recipe, retry_of=recipe.retry_of or failed.number)
    return add_version(failed.lookup, failed.file, recipe, failed.description)


def at_once(lookup: Lookup) -> AbstractContextManager[None]:
    """Build the block's versions on leaving it, if the table is small and nothing is ahead."""
    small = lookup.active is not None and (lookup.active.size or 0) <= QUICK_BYTES
    return in_process() if small and lookup.status != Status.PROCESSING else nullcontext()
