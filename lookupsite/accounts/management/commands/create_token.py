from argparse import ArgumentParser
from typing import Any

from lookupsite.accounts.services.tenants import ensure_tenant
from lookupsite.tenants.command import TenantCommand
from lookupsite.tenants.models import Role, Tenant
from lookupsite.tenants.tokens import create_token


class Command(TenantCommand):
    help = "Print a new API token for a tenant."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("tenant")
        parser.add_argument("--create-tenant", action="store_true", help="if it does not exist")
        parser.add_argument("--name", default="Command line", help="shown on the Tokens page")
        parser.add_argument("--role", choices=[r.name.lower() for r in Role], default="editor")

    def find_tenant(self, tenant: str | None, **options: Any) -> Tenant:
        if tenant and options["create_tenant"]:
            return ensure_tenant(tenant)
        return super().find_tenant(tenant)

    def run(self, name: str, role: str, **options: Any) -> None:
        self.stdout.write(create_token(name[:100], Role[role.upper()])[1])
