"""Makes a tenant on a real site for each line of input, and stays loaded between tests."""

import json
import secrets
import sys

import django


def register():
    from django.db import connection

    from lookupsite.accounts.services.members import add_member
    from lookupsite.accounts.services.sign_in import sign_in_link
    from lookupsite.accounts.services.tenants import ensure_tenant
    from lookupsite.tenants.models import Role, User
    from lookupsite.tenants.scope import acting
    from lookupsite.tenants.tokens import create_token

    tenant = ensure_tenant(f"Team {secrets.token_hex(3)}")
    user = User.objects.create_user(f"admin@{tenant.slug}.example.com")
    with acting(tenant, user):
        _, token = create_token("Tests", Role.ADMIN, add_member(user, Role.ADMIN))
    link = sign_in_link(user)
    connection.close()
    return {"slug": tenant.slug, "email": user.email, "token": token, "sign_in_link": link}


if __name__ == "__main__":
    django.setup()
    for _ in sys.stdin:
        print(json.dumps(register()), flush=True)
