"""The people in every test: three members of one tenant, and the admin of another."""

from typing import NamedTuple

from lookupsite.tenants.models import Member, Role, Tenant, User
from lookupsite.tenants.scope import acting

PASSWORD = "correct horse battery"


class Cast(NamedTuple):
    tenant: Tenant
    other_tenant: Tenant
    admin: User
    editor: User
    viewer: User
    outsider: User


def assemble_cast():
    tenant = Tenant.objects.create(name="Finance", slug="finance")
    other = Tenant.objects.create(name="Security", slug="security")
    members = [add_user(tenant, role.name.lower(), role) for role in reversed(Role)]
    return Cast(tenant, other, *members, add_user(other, "outsider", Role.ADMIN))


def add_user(tenant, name, role):
    user = User.objects.create_user(f"{name}@example.com", PASSWORD)
    with acting(tenant):
        Member.objects.create(user=user, role=role)
    return user
