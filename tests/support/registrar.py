"""Adds a member to a tenant of a real site for each line of input, and stays loaded between tests.

A line is the tenant's name, which is made if need be, and the member's role.
"""

import json
import sys

import django


def register(name, role):
    from django.db import connection

    from lookupsite.accounts.services.members import add_member
    from lookupsite.accounts.services.sign_in import sign_in_link
    from lookupsite.accounts.services.tenants import ensure_tenant
    from lookupsite.tenants.models import Role, User
    from lookupsite.tenants.scope import acting
    from lookupsite.tenants.tokens import create_token

    tenant = ensure_tenant(name)
    user = User.objects.create_user(f"{role}@{tenant.slug}.example.com")
    with acting(tenant, user):
        _, token = create_token("Tests", Role[role.upper()], add_member(user, Role[role.upper()]))
    link = sign_in_link(user)
    connection.close()
    return {"slug": tenant.slug, "email": user.email, "token": token, "sign_in_link": link}


if __name__ == "__main__":
    django.setup()
    for line in sys.stdin:
        print(json.dumps(register(*json.loads(line))), flush=True)
