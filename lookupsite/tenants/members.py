"""Who belongs to a tenant: inviting, joining, changing roles and leaving."""

from django.conf import settings
from django.core import signing
from django.db import transaction
from django.urls import reverse

from lookupsite.errors import Conflict
from lookupsite.mail.sending import absolute_url, send
from lookupsite.tenants.audit import audit
from lookupsite.tenants.models import Invitation, Member, Role, User
from lookupsite.tenants.scope import acting, all_tenants, current_name, current_tenant, current_user

_SALT = "invitation"


@transaction.atomic
def invite(email: str, role: int) -> Invitation:
    """Inviting an address again replaces its invitation, and the earlier link stops working."""
    email, tenant = email.lower(), current_tenant()
    if Member.objects.filter(user__email=email).exists():
        raise Conflict(f"{email} is a member already. Change their role in the list.", "member")
    Invitation.objects.filter(email=email).delete()
    inviter = Member.objects.filter(user=user).first() if (user := current_user()) else None
    invitation = Invitation.objects.create(email=email, role=role, invited_by=inviter)
    audit("invited", email, Role(role).label)
    send(
        [email],
        f"Join {tenant.name} on Lookupsite",
        [f"You are invited to {tenant.name}. The link works for {settings.LINK_DAYS} days."],
        {"Invited by": current_name(), "Role": Role(role).label},
        ("Accept invitation", _link_to(invitation)),
    )
    return invitation


def _link_to(invitation: Invitation) -> str:
    """Only the mail holds this. Whoever opens it has shown that the address is theirs."""
    return absolute_url(
        reverse("invitation", args=[signing.Signer(salt=_SALT).sign(invitation.id)])
    )


def find_invitation(signed: str) -> Invitation | None:
    try:
        invitation_id = signing.Signer(salt=_SALT).unsign(signed)
    except signing.BadSignature:
        return None
    with all_tenants():
        found = Invitation.objects.select_related("tenant").filter(id=invitation_id).first()
    return found if found and not found.expired else None


@transaction.atomic
def withdraw(invitation: Invitation) -> None:
    audit("withdrew the invitation of", invitation.email)
    invitation.delete()


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    with acting(invitation.tenant, user):
        add_member(user, invitation.role)


@transaction.atomic
def add_member(user: User, role: int) -> Member:
    member, created = Member.objects.get_or_create(user=user, defaults={"role": role})
    Invitation.objects.filter(email=user.email).delete()
    if created:
        audit("added member", user.email, Role(role).label)
    return member


@transaction.atomic
def change_role(member: Member, role: int) -> None:
    if role < Role.ADMIN:
        _keep_an_admin(member)
        Invitation.objects.filter(invited_by=member).delete()
    member.role = role
    member.save(update_fields=["role"])
    audit("changed the role of", member, Role(role).label)


@transaction.atomic
def remove_member(member: Member) -> None:
    """Their tokens and open invitations go too."""
    _keep_an_admin(member)
    audit("removed member", member)
    member.delete()


def _keep_an_admin(leaving: Member) -> None:
    admins = Member.objects.filter(role=Role.ADMIN).order_by("id").select_for_update()
    if list(admins) == [leaving]:
        raise Conflict(f"{leaving} is the only admin. Make somebody else one first.", "last_admin")
