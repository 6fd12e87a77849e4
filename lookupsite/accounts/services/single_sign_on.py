"""Which account belongs to somebody whom the OpenID Connect provider has signed in."""

from typing import Any

from allauth.socialaccount.models import SocialAccount
from django.conf import settings

from lookupsite.accounts.services.members import open_invitation
from lookupsite.errors import Refusal
from lookupsite.tenants.models import User

Claims = dict[str, Any]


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
