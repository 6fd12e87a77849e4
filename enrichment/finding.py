"""Lookups and versions, as users name them."""

from enrichment.models import BUILT, Lookup, LookupVersion, Status, fold
from lookupsite.errors import Refusal
from lookupsite.tabular.names import quoted, suggest_name


def lookup_named(name: str) -> Lookup | None:
    lookup: Lookup | None = (
        Lookup.objects.present().filter(folded_name=fold(name)).select_related("active").first()
    )
    return lookup


def find_lookup(name: str) -> Lookup:
    if lookup := lookup_named(name):
        return lookup
    if Lookup.objects.filter(folded_name=fold(name)).exists():
        raise Refusal(f"The lookup {quoted(name)} has been removed. Restore it first.", "removed")
    nearest = suggest_name(name, list(Lookup.objects.present().values_list("name", flat=True)))
    raise Refusal(f"There is no lookup {quoted(name)}. {nearest or 'Create it first.'}", "unknown")


def find_version(lookup: Lookup, number: int | None = None, held: bool = False) -> LookupVersion:
    """That version, or the active one, if it has rows to use. A held one counts only if `held`."""
    name = quoted(lookup.name)
    if number is None:
        if lookup.active is None:
            mend = "Mend it first" if lookup.status == Status.FAILED else "Wait until it is ready"
            raise Refusal(f"The lookup {name} has no active version yet. {mend}.", "not_ready")
        return lookup.active
    version = lookup.versions.filter(number=number).first()
    if version is None:
        raise Refusal(f"The lookup {name} has no version {number}.", "unknown")
    if version.status not in BUILT or (version.status == Status.HELD and not held):
        raise Refusal(
            f"Version {number} of {name} cannot be used, because its status is {version.status}. "
            "Choose another.",
            "not_ready",
        )
    return version
