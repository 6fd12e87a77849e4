"""`lookupsite grant`: let a tenant reach a bucket folder or the start of a URL."""

from argparse import ArgumentParser
from typing import Any

from lookupsite.files.grants import all_grants, grant_of, save_grant, withdraw_grant
from lookupsite.tenants.command import TenantCommand


class Command(TenantCommand):
    help = "Grant a tenant a bucket folder or the start of a URL, and list its grants."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("tenant")
        parser.add_argument(
            "address", nargs="?", help="such as s3://bills/2026/ or https://*.example.com/feeds/"
        )
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--write", action="store_true", help="results or events may go there")
        choice.add_argument("--withdraw", action="store_true", help="end the grant")

    def run(self, *args: Any, **options: Any) -> None:
        if options["address"]:
            grant = grant_of(options["address"])
            grant.can_write = options["write"]
            (withdraw_grant if options["withdraw"] else save_grant)(grant)
        for each in all_grants():
            self.stdout.write(f"{'read and write' if each.can_write else 'read':16}{each.address}")
