"""Read links: secret addresses that give one lookup's current CSV to tools that send no token."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from enrichment.models import Lookup, ReadLink
from lookupsite.common.logs import LINK_PREFIX
from lookupsite.errors import Refusal
from lookupsite.mail.services import absolute_url
from lookupsite.tenants.audit import audit
from lookupsite.tenants.scope import all_tenants, current_name
from lookupsite.tenants.tokens import digest_of

MOST_LINKS = 100


@transaction.atomic
def create_link(lookup: Lookup, name: str = "") -> tuple[ReadLink, str]:
    """The link and its address, which cannot be shown again."""
    if lookup.locked().links.count() >= MOST_LINKS:
        raise Refusal(f"A lookup has at most {MOST_LINKS} read links. End one first.", "limit")
    secret = LINK_PREFIX + secrets.token_hex(24)
    link = ReadLink.objects.create(
        lookup=lookup,
        name=name,
        digest=digest_of(secret),
        ending=secret[-4:],
        author=current_name(),
    )
    audit("created a read link to", lookup, str(link))
    return link, absolute_url(reverse("read_link", args=[secret]))


@transaction.atomic
def end_link(link: ReadLink) -> None:
    audit("ended a read link to", link.lookup, str(link))
    link.delete()


def use_link(secret: str) -> Lookup | None:
    """The lookup that the secret opens, in whichever tenant. Its use is noted, to the minute."""
    now = timezone.now()
    with all_tenants():
        links = ReadLink.objects.filter(digest=digest_of(secret), lookup__removed_at=None)
        if (link := links.select_related("lookup__tenant", "lookup__active").first()) is None:
            return None
        stale = Q(last_used_at=None) | Q(last_used_at__lt=now - timedelta(minutes=1))
        ReadLink.objects.filter(stale, id=link.id).update(last_used_at=now)
    return link.lookup
