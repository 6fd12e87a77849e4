"""The base of commands that work inside one tenant."""

import shlex
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from lookupsite.common.database import migrate_if_embedded
from lookupsite.errors import Outage, Refusal
from lookupsite.tenants.models import Tenant
from lookupsite.tenants.scope import acting


class TenantCommand(BaseCommand):
    requires_system_checks = []  # they import every page, which would double the start-up time
    suppressed_base_arguments = {
        "--force-color",
        "--no-color",
        "--pythonpath",
        "--settings",
        "--verbosity",
        "--version",
    }

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--tenant", help="needed where there is more than one")

    def handle(self, *args: Any, **options: Any) -> None:
        migrate_if_embedded()
        try:
            with acting(self.find_tenant(**options), name="Command line"):
                self.run(**options)
        except (Refusal, Outage, OSError) as error:
            raise CommandError(error) from error

    def run(self, *args: Any, **options: Any) -> None:
        raise NotImplementedError

    def find_tenant(self, tenant: str | None, **options: Any) -> Tenant:
        tenants = list(Tenant.objects.all())
        named = [each for each in tenants if tenant in (None, each.slug)]
        named = named or [each for each in tenants if each.is_called(tenant or "")]
        if len(named) == 1:
            return named[0]
        create = f"`lookupsite create_token {shlex.quote(tenant or 'NAME')} --create-tenant`"
        slugs = ", ".join(each.slug for each in tenants)
        if not tenants:
            raise Refusal(f"There is no tenant yet. Make one with {create}.")
        if named:
            raise Refusal(f"There are several tenants. Choose one with --tenant: {slugs}.")
        raise Refusal(f'There is no tenant "{tenant}". Choose from {slugs}, or run {create}.')
