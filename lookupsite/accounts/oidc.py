"""Where django-allauth asks the site what to do with a sign-in through OpenID Connect."""

import hashlib
import logging
from datetime import timedelta
from typing import Any, NoReturn

from allauth.account.signals import user_logged_in
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount, SocialLogin
from allauth.socialaccount.providers import registry
from allauth.socialaccount.providers.openid_connect.views import BackchannelLogoutView
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.db import transaction
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils import timezone

from lookupsite.accounts.services.members import invitation_path, open_invitation
from lookupsite.errors import Refusal
from lookupsite.tenants.decorators import memberships
from lookupsite.tenants.models import User

logger = logging.getLogger(__name__)
registry.load()  # left until now by lookupsite.apps.SocialAccountConfig

_FAILED = "Single sign-on did not finish. Try again, and tell the site's operator if it goes on."


Claims = dict[str, Any]


def _uid(claims: Claims) -> str:
    """A subject names one person only at its issuer, and a site may change its issuer."""
    return hashlib.sha256(f"{claims['iss']} {claims['sub']}".encode()).hexdigest()


class SignInAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def populate_user(self, request: HttpRequest, sociallogin: SocialLogin, data: Any) -> Any:
        account = sociallogin.account
        id_token = account.extra_data.get("id_token", {})
        if str(id_token.get("sub")) != account.uid:
            logger.warning("The provider gave no ID token, or one for another user")
            _refuse(request, _FAILED)
        account.uid = _uid(id_token)
        return sociallogin.user

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        try:
            _admit(sociallogin)
        except Refusal as refusal:
            _refuse(request, refusal.message, sociallogin.state)
        user, going_to = sociallogin.user, sociallogin.state.get("next", "")
        if not (going_to.startswith("/invitations/") or memberships(user)) and (
            invitation := open_invitation(user.email)
        ):
            sociallogin.state["next"] = invitation_path(invitation)

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, exception: Any = None, **details: Any
    ) -> None:
        cause = exception or request.GET.get("error", "the attempt is unknown, or too old")
        logger.warning("Single sign-on failed", extra={"cause": repr(cause)[:500]})
        _refuse(request, _FAILED, details["extra_context"].get("state"))


@receiver(user_logged_in)
def limit_session(request: HttpRequest, **_: object) -> None:
    """Many providers never say that somebody has left, so they must be asked again."""
    if hours := settings.OIDC_SESSION_HOURS:
        request.session.set_expiry(timezone.now() + timedelta(hours=hours))


class ProviderSignOut(BackchannelLogoutView):  # type: ignore[misc]
    def form_valid(self, form: Any) -> Any:
        form.logout_data["sub"] = _uid(form.logout_data)  # by which allauth finds the account
        return super().form_valid(form)


@transaction.atomic
def _admit(sociallogin: SocialLogin) -> None:
    account = sociallogin.account
    if not sociallogin.is_existing:
        claims = account.extra_data
        sociallogin.user = first_sign_in(claims["id_token"], claims.get("userinfo", {}))
    if not sociallogin.user.is_active:
        raise Refusal("Your account is switched off. Ask the site's operator.")
    if account.pk is None:
        sociallogin.save(None, connect=True)


def _refuse(request: HttpRequest, message: str, state: dict[str, Any] | None = None) -> NoReturn:
    messages.error(request, message)
    raise ImmediateHttpResponse(redirect_to_login((state or {}).get("next", "/")))


def first_sign_in(id_token: Claims, userinfo: Claims) -> User:
    """The account of their verified address, or an unsaved one if the address is invited."""
    email = _verified_email(id_token, userinfo)
    if (user := User.objects.filter(email=email).first()) is None:
        if not open_invitation(email):
            raise Refusal(f"{email} has no account here. Ask your team's admin for an invitation.")
        user = User(email=email)
        user.set_unusable_password()
    elif SocialAccount.objects.filter(user=user, extra_data__id_token__iss=id_token["iss"]):
        # The address may have passed to somebody new, who must not inherit the account.
        raise Refusal(
            f"The account of {email} is linked to another user of the provider. "
            "If it is yours, ask the site's operator to remove that link."
        )
    return user


def _verified_email(*sources: Claims) -> str:
    """A claim vouches only for the address that came with it."""
    for claims in sources:
        email, verified = claims.get("email"), claims.get(settings.OIDC_VERIFIED_CLAIM)
        # Lowering the case of some other letters gives ASCII ones, and so another's address.
        if isinstance(email, str) and email.isascii() and verified in (True, "true"):
            return email.lower()
    raise Refusal(
        "The provider did not give a verified email address. "
        "Verify yours there, or tell the site's operator."
    )
