"""Who is calling the API, and whether they may."""

from typing import Any

from django.conf import settings
from rest_framework import authentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from lookupsite.engine.names import counted
from lookupsite.tenants.decorators import membership
from lookupsite.tenants.models import Role, User
from lookupsite.tenants.scope import Scope, enter
from lookupsite.tenants.tokens import Bearer, recognise, token_days


class TokenAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User | None, Bearer]:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer":
            raise AuthenticationFailed("Send a token, as `Authorization: Bearer TOKEN`.")
        if (bearer := recognise(secret.strip())) is None:
            raise AuthenticationFailed("The token is wrong or revoked. Make a new one in Settings.")
        if bearer.has_lapsed:
            raise AuthenticationFailed(
                f"The token's member has not signed in with {settings.OIDC_NAME} for "
                f"{counted(token_days(), 'day')}. It works again as soon as they do."
            )
        enter(bearer.scope)
        return bearer.scope.user, bearer

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class SessionAuthentication(authentication.SessionAuthentication):
    """For the few routes that scripts in a tenant's pages call."""

    def authenticate(self, request: Request) -> tuple[User, Bearer]:
        if (signed_in := super().authenticate(request)) is None:
            raise AuthenticationFailed("You are signed out. Sign in, then try again.")
        member = membership(signed_in[0], (request.parser_context or {})["kwargs"]["tenant"])
        enter(scope := Scope(member.tenant, member.user))
        return member.user, Bearer(scope, member.role)


class HasRole(BasePermission):
    """Viewers read and editors write, unless the view's `roles` names the action."""

    def has_permission(self, request: Request, view: Any) -> bool:
        action = getattr(view, "action", None) or str(request.method).lower()
        usual = Role.VIEWER if request.method in SAFE_METHODS else Role.EDITOR
        needed = view.roles.get(action, usual)
        if role_of(request) < needed:
            raise PermissionDenied(f"This needs a token with the {needed.label.lower()} role.")
        return True


def role_of(request: Request) -> int:
    bearer: Any = request.auth
    return int(bearer.role)
