"""A lookup's name, description and tags."""

from collections.abc import Iterable, Mapping

import msgspec
from django.db import IntegrityError, transaction

from enrichment import hooks
from enrichment.finding import lookup_named
from enrichment.models import NAME_LENGTH, Lookup
from enrichment.tags import tags_named
from lookupsite.errors import Refusal
from lookupsite.tabular.names import quoted
from lookupsite.tabular.options import FileOptions
from lookupsite.tenants.audit import audit


@transaction.atomic
def describe_lookup(
    lookup: Lookup,
    name: str | None = None,
    description: str | None = None,
    tags: Iterable[str] | None = None,
    file_options: Mapping[str, object] | None = None,
) -> Lookup:
    """Whatever is None stays as it is."""
    lookup = lookup.locked()
    old_name = lookup.name
    if description is not None:
        lookup.description = description
    if file_options is not None:
        try:
            lookup.file_options = msgspec.to_builtins(msgspec.convert(file_options, FileOptions))
        except msgspec.ValidationError as error:
            raise Refusal(f"file_options cannot be used: {error}.") from None
    if tags is not None:
        lookup.tags.set(tags_named(tags))
    save_named(lookup, old_name if name is None else name)
    if lookup.name == old_name:
        audit("changed lookup", lookup)
    else:
        hooks.on_renamed(lookup)
        audit("renamed lookup", lookup, f"from {old_name}")
    return lookup


def check_name(name: str, lookup: Lookup | None = None) -> None:
    """Refuse a name that `lookup`, or a new one, cannot have."""
    if not 0 < len(name) <= NAME_LENGTH or any(character < " " for character in name):
        raise Refusal(
            f"{quoted(name)} cannot be a lookup's name. Use 1 to {NAME_LENGTH} characters, on "
            "one line.",
            "name",
        )
    if lookup_named(name) not in (None, lookup):
        raise _taken(name)


def save_named(lookup: Lookup, name: str) -> None:
    lookup.name = name.strip()
    check_name(lookup.name, lookup)
    try:
        lookup.save()
    except IntegrityError:  # somebody took it just now
        raise _taken(name) from None


def _taken(name: str) -> Refusal:
    return Refusal(
        f"There is already a lookup with the name {quoted(name)}. Choose another name, or add a "
        "version to that one.",
        "name",
    )
