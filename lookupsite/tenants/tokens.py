"""API tokens: making, revoking and recognising them."""

import hashlib
import secrets
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from lookupsite.errors import Refusal
from lookupsite.tenants.audit import audit
from lookupsite.tenants.models import Member, Role, Tenant, Token, User
from lookupsite.tenants.scope import Scope, all_tenants

# Asked on every API request, so that a revocation holds at once. The ORM would take ten times
# as long to build this query as the database takes to answer it.
_BEARER = """
    SELECT token.id, token.name, token.role, token.last_used_on, member.role,
           tenant.id, tenant.name, tenant.slug, tenant.requests_per_minute, person.id, person.email,
           (SELECT MAX(last_login) FROM socialaccount_socialaccount WHERE user_id = person.id) < %s
    FROM tenants_token token
    JOIN tenants_tenant tenant ON tenant.id = token.tenant_id
    LEFT JOIN tenants_member member ON member.id = token.member_id
    LEFT JOIN tenants_user person ON person.id = member.user_id
    WHERE token.digest = %s AND (token.member_id IS NULL OR person.is_active)
"""


class Bearer(NamedTuple):
    scope: Scope
    role: int
    has_lapsed: bool = False  # the sign-on provider has not vouched for its member for too long


@transaction.atomic
def create_token(name: str, role: int, member: Member | None = None) -> tuple[Token, str]:
    """The token and its secret, which cannot be shown again."""
    if member and role > member.role:
        raise Refusal("A token cannot have a higher role than its member. Choose a lower one.")
    secret = f"lks_{secrets.token_hex(24)}"
    token = Token.objects.create(
        name=name, role=role, member=member, digest=digest_of(secret), ending=secret[-4:]
    )
    audit("created token", token, Role(role).label)
    return token, secret


@transaction.atomic
def revoke_token(token: Token) -> None:
    audit("revoked token", token)
    token.delete()


def tokens_managed_by(user: User | None, role: int, up_to: int = Role.ADMIN) -> QuerySet[Token]:
    """An admin manages all of the tenant's tokens, and other members their own, `up_to` a role."""
    tokens = Token.objects.select_related("member__user")
    if role >= Role.ADMIN:
        return tokens
    return tokens.filter(member__user=user, role__lte=up_to) if user else tokens.none()


def recognise(secret: str) -> Bearer | None:
    days = token_days()
    since = connection.ops.adapt_datetimefield_value(timezone.now() - timedelta(days=days))
    with connection.cursor() as cursor:
        cursor.execute(_BEARER, [since, digest_of(secret)])
        if (row := cursor.fetchone()) is None:
            return None
    token_id, name, role, last_used_on, member_role = row[:5]
    if last_used_on != (today := timezone.now().date()):
        with all_tenants():
            Token.objects.filter(id=token_id).update(last_used_on=today)
    tenant = Tenant.from_db(
        connection.alias, ["id", "name", "slug", "requests_per_minute"], row[5:9]
    )
    user = User.from_db(connection.alias, ["id", "email"], row[9:11]) if member_role else None
    scope = Scope(tenant, user, f'Token "{name}"')
    return Bearer(scope, min(role, member_role or role), bool(days and row[11]))


def token_days() -> int:
    """How long a linked member's tokens work after a single sign-on. With 0 there is no end."""
    return min(int(settings.OIDC_TOKEN_DAYS), 36_500) if settings.OIDC_ISSUER else 0


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
