"""Granting a tenant a bucket folder or the start of a URL, and checking a URL against grants."""

from django.core.exceptions import ValidationError
from django.db import transaction

from lookupsite.errors import Refusal
from lookupsite.files.models import BucketGrant, UrlGrant
from lookupsite.files.web_addresses import WebAddress, is_url
from lookupsite.tenants.audit import audit

Grant = BucketGrant | UrlGrant


def all_grants() -> list[Grant]:
    return [*BucketGrant.objects.all(), *UrlGrant.objects.all()]


def grant_of(address: str) -> Grant:
    """The tenant's grant of just that address, or else a new one that is not saved yet."""
    grant: Grant
    if is_url(address):
        grant = UrlGrant(address=address)
    elif address.startswith("s3://"):
        bucket, _, prefix = address.removeprefix("s3://").partition("/")
        grant = BucketGrant(bucket=bucket, prefix=prefix)
    else:
        raise Refusal(
            "Give a folder as s3://bucket/folder/, or a URL as https://example.com/path/."
        )
    _check(grant)
    return next((each for each in all_grants() if each.address == grant.address), grant)


@transaction.atomic
def save_grant(grant: Grant) -> None:
    _check(grant)
    grant.save()
    audit("granted", grant, "To read and write" if grant.can_write else "To read")


@transaction.atomic
def withdraw_grant(grant: Grant) -> None:
    if grant._state.adding:
        raise Refusal(f"The tenant has no grant of {grant.address}.")
    audit("withdrew the grant of", grant)
    grant.delete()


def check_url(address: WebAddress, write: bool = False, is_redirect: bool = False) -> WebAddress:
    """The grant that covers it: one that names its host, if there is one."""
    stored = UrlGrant.objects.values_list("address", "can_write")
    grants = [WebAddress.parse(each, True) for each, can_write in stored if can_write or not write]
    if covering := [grant for grant in grants if grant.covers(address)]:
        return min(covering, key=lambda grant: grant.is_wildcard)
    # The path of a redirect may be a signed link, or repeat a secret.
    what = f"A redirect leads to an address at {address.origin} that" if is_redirect else address
    fix = f"Use a URL under {' or '.join(map(str, grants))}, or ask" if grants else "Ask"
    raise Refusal(
        f"{what} is not granted to this tenant{' for writing' * write}. "
        f"{fix} the site's operator for a grant.",
        "not_granted",
    )


def _check(grant: Grant) -> None:
    try:
        grant.clean_fields(exclude=["tenant"])
        grant.clean()
    except ValidationError as error:
        raise Refusal(" ".join(error.messages)) from None
