"""Review: on a lookup that has it, each change waits for a member who had no part in it."""

from django.db import transaction
from django.db.models import QuerySet

from enrichment.models import Lookup, LookupVersion, VersionStatus
from lookupsite.engine.names import quoted
from lookupsite.errors import Forbidden
from lookupsite.mail.services import absolute_url, notify
from lookupsite.tenants.audit import audit
from lookupsite.tenants.models import Member, Role
from lookupsite.tenants.scope import current_name, current_user


@transaction.atomic
def set_review(lookup: Lookup, is_on: bool) -> None:
    """The caller has checked that an admin asks."""
    lookup = lookup.locked()
    if lookup.review != is_on:
        lookup.review = is_on
        lookup.save(update_fields=["review"])
        audit(f"turned review {'on' if is_on else 'off'} for", lookup)


def _editors() -> QuerySet[Member]:
    return Member.objects.filter(role__gte=Role.EDITOR)


def why_not_mine(version: LookupVersion) -> str:
    """Why whoever is acting cannot approve it. Empty if they can."""
    if not version.lookup.review:
        return ""
    lead = f"Changes to {quoted(version.lookup.name, 200)} are reviewed"
    user = current_user()
    if user is None or not _editors().filter(user=user).exists():
        return f"{lead}, and only a member who is an editor can approve one. Use their token."
    if user.email in version.made_by:
        return f"{lead}, and version {version.number} is yours. Ask another editor to approve it."
    return ""


def approve(version: LookupVersion, comment: str) -> None:
    """For a held version that is about to be activated."""
    if reason := why_not_mine(version):
        raise Forbidden(reason, "review")
    version.approved_by, version.comment = current_name() * version.lookup.review, comment
    held = LookupVersion.objects.filter(id=version.id, status=VersionStatus.HELD)
    held.update(approved_by=version.approved_by, comment=comment)


def under_review() -> QuerySet[LookupVersion]:
    held = LookupVersion.objects.filter(
        status=VersionStatus.HELD, lookup__review=True, lookup__removed_at=None
    )
    return held.select_related("lookup", "parent", "file").order_by("created_at", "id")


def waiting_for_me() -> list[LookupVersion]:
    user = current_user()
    if user is None or not _editors().filter(user=user).exists():
        return []
    held = under_review().defer("spec_data", "parent__spec_data")
    return [version for version in held if user.email not in version.made_by]


def ask_for_review(version: LookupVersion) -> None:
    notify(
        set(_editors().values_list("user__email", flat=True)) - version.made_by,
        f"A change to {version.lookup.name} waits for review",
        ["Rules go on using the active version until an editor approves this one."],
        facts={"By": version.author, "Version": version.number} | _what(version),
        button=("Review it", absolute_url(version.get_absolute_url())),
    )


def tell_authors(version: LookupVersion, outcome: str, reviewer: str, comment: str) -> None:
    notify(
        version.made_by - {reviewer},
        f"Your change to {version.lookup.name} was {outcome}",
        [f"{reviewer} {outcome} version {version.number}.", *filter(None, [comment])],
        facts=_what(version),
        button=("Open the lookup", absolute_url(version.lookup.get_absolute_url())),
    )


def _what(version: LookupVersion) -> dict[str, object]:
    return {"Change": version.description} if version.description else {}
