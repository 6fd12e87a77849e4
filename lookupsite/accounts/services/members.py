"""Who belongs to a tenant: inviting, joining, changing roles and leaving."""

from django.conf import settings
from django.core import signing
from django.db import transaction
from django.urls import reverse

from lookupsite.errors import Conflict
from lookupsite.mail.services import absolute_url, delivery_error, send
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
    audit("invited", invitation, Role(role).label)
    send(
        [email],
        f"Join {tenant.name} on Lookupsite",
        [f"You are invited to {tenant.name}. The link works for {settings.LINK_DAYS} days."],
        {"Invited by": current_name(), "Role": Role(role).label},
        ("Accept invitation", absolute_url(invitation_path(invitation))),
        about=invitation.id,
    )
    return invitation


def mail_problem(invitation: Invitation) -> str:
    """Why its mail has not been sent, if a try at it has failed."""
    return delivery_error(invitation.id)


def invitation_path(invitation: Invitation) -> str:
    """Whoever opens this is taken to own the address, so give it to nobody else."""
    return reverse("invitation", args=[signing.Signer(salt=_SALT).sign(invitation.id)])


def open_invitation(email: str) -> Invitation | None:
    """The newest one for this address, to any tenant."""
    with all_tenants():
        newest = Invitation.objects.filter(email=email).order_by("-created_at").first()
    return newest if newest and not newest.expired else None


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
    audit("withdrew the invitation of", invitation)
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
        audit("added member", member, Role(role).label)
    return member


@transaction.atomic
def change_role(member: Member, role: int) -> list[str]:
    """Gives the addresses whose invitations went, since only an admin's stay open."""
    withdrawn = []
    if role < Role.ADMIN:
        keep_an_admin(member)
        withdrawn = _withdraw_invitations_by(member)
    member.role = role
    member.save(update_fields=["role"])
    audit("changed the role of", member, Role(role).label)
    return withdrawn


@transaction.atomic
def remove_member(member: Member) -> list[str]:
    """Their tokens go too. Gives the addresses whose invitations went."""
    keep_an_admin(member)
    withdrawn = _withdraw_invitations_by(member)
    audit("left the tenant:" if member.user == current_user() else "removed member", member)
    member.delete()
    return withdrawn


def keep_an_admin(leaving: Member) -> None:
    """Refuse to lose the last admin who can sign in."""
    admins = Member.objects.filter(role=Role.ADMIN, user__is_active=True).order_by("id")
    if list(admins.select_for_update(of=["self"])) == [leaving]:
        only = f"{leaving} is the only admin of {leaving.tenant}"
        raise Conflict(f"{only}. Make somebody else one first.", "last_admin")


def _withdraw_invitations_by(member: Member) -> list[str]:
    invitations = list(Invitation.objects.filter(invited_by=member))
    for invitation in invitations:
        withdraw(invitation)
    return [invitation.email for invitation in invitations]
