"""Links that sign somebody in once. They are only ever printed in the operator's terminal."""

from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.urls import reverse

from lookupsite.mail.sending import absolute_url
from lookupsite.tenants.models import User


class _SignInTokens(PasswordResetTokenGenerator):
    key_salt = "sign-in link"

    def _make_hash_value(self, user: User, timestamp: int) -> str:
        """Django drops the microseconds, which would let a link work twice within a second."""
        return f"{super()._make_hash_value(user, timestamp)}{user.last_login}"


sign_in_tokens = _SignInTokens()


def sign_in_link(user: User) -> str:
    user.refresh_from_db()
    return absolute_url(reverse("sign_in_link", args=[user.pk, sign_in_tokens.make_token(user)]))
