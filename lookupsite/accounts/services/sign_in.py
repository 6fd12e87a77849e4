"""Signing in: limits on guessing, and links that work once."""

from datetime import timedelta
from typing import Any

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import AnonymousUser
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.urls import reverse
from django.utils.crypto import salted_hmac

from lookupsite.accounts.models import Try
from lookupsite.mail.services import absolute_url
from lookupsite.tenants.models import User

LOCAL_OPERATOR = "admin@localhost"


def is_linked(user: User | AnonymousUser) -> bool:
    """To the provider. A password would then be a way in for somebody whom it has dropped."""
    return bool(settings.OIDC_ISSUER) and SocialAccount.objects.filter(user=user.pk).exists()


def no_password() -> str:
    return f"This account signs in with {settings.OIDC_NAME}, and no longer with a password."


# Limits on guessing passwords. They are kept in the database, so they hold across machines.


MINUTES = 15
ACCOUNTS_AT_AN_ADDRESS = 20  # an office shares one address


class LimitedBackend(ModelBackend):
    """Every form that signs in with a password comes through here."""

    def authenticate(
        self,
        request: HttpRequest | None,
        username: str | None = None,
        password: str | None = None,
        **kwargs: Any,
    ) -> Any:
        if not settings.PASSWORDS:
            raise ValidationError(f"Passwords are off. Sign in with {settings.OIDC_NAME}.")
        account, limit = f"account {(username or '').lower()}", settings.SIGN_IN_ATTEMPTS
        address = f"address {_client_address(request)}"
        from_address = count_try(address, limit * ACCOUNTS_AT_AN_ADDRESS)
        if not (from_address and count_try(account, limit)):
            raise ValidationError(
                f"There have been too many tries. Wait {MINUTES} minutes, or reset your password."
            )
        if user := super().authenticate(request, username, password, **kwargs):
            from_address.delete()
            clear_tries(username or "")
            if is_linked(user):
                raise ValidationError(no_password())
        return user


def count_try(who: str, limit: int) -> Try | None:
    """The recorded try, or None past the limit. It is recorded first, so racing gains nothing."""
    this = Try.objects.create(key=_key(who))
    if (
        Try.objects.filter(key=this.key, at__gt=this.at - timedelta(minutes=MINUTES)).count()
        > limit
    ):
        this.delete()
        return None
    return this


def clear_tries(email: str) -> None:
    Try.objects.filter(key=_key(f"account {email.lower()}")).delete()


def _key(who: str) -> str:
    return salted_hmac("try", who, algorithm="sha256").hexdigest()


def _client_address(request: HttpRequest | None) -> str:
    """A client can forge all but the entries that our own proxies added."""
    meta = request.META if request else {}
    chain = [*meta.get("HTTP_X_FORWARDED_FOR", "").split(","), meta.get("REMOTE_ADDR", "")]
    return str(chain[max(len(chain) - 1 - settings.PROXIES, 0)].strip())


# Links that sign somebody in once. They are only ever printed in the operator's terminal.


class _SignInTokens(PasswordResetTokenGenerator):
    key_salt = "sign-in link"

    def _make_hash_value(self, user: User, timestamp: int) -> str:
        """Django drops the microseconds, which would let a link work twice within a second."""
        return f"{super()._make_hash_value(user, timestamp)}{user.last_login}"


sign_in_tokens = _SignInTokens()


def sign_in_link(user: User) -> str:
    user.refresh_from_db()
    return absolute_url(reverse("sign_in_link", args=[user.pk, sign_in_tokens.make_token(user)]))
