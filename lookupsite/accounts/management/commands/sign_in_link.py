from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError
from django.core.validators import validate_email

from lookupsite.accounts.services.sign_in import LOCAL_OPERATOR, sign_in_link
from lookupsite.common.database import migrate_if_embedded
from lookupsite.tenants.models import User


class Command(BaseCommand):
    help = "Print a link that signs a user in once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("email", nargs="?", help="by default, the first operator")
        parser.add_argument(
            "--create-operator", action="store_true", help="make the user, as an operator"
        )

    def handle(self, email: str | None, create_operator: bool, **options: Any) -> None:
        migrate_if_embedded()
        first = User.objects.filter(is_operator=True, is_active=True).order_by("id").first()
        email = email or (first.email if first else LOCAL_OPERATOR)
        user = User.objects.filter(email=email.lower()).first()
        if user is None and not create_operator:
            raise CommandError(f"There is no user {email}. Add --create-operator to make one.")
        try:
            validate_email(email)
        except ValidationError:
            raise CommandError(f"{email} is not an email address.") from None
        self.stdout.write(sign_in_link(user or User.objects.create_superuser(email)))
