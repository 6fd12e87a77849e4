"""Pages inside a tenant: who may open them, and how they are addressed."""

import functools
from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db import DataError
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.cache import patch_cache_control
from django.utils.functional import SimpleLazyObject
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.middleware import HtmxDetails

from lookupsite.common.database import UNSTORABLE
from lookupsite.common.forms import go_to
from lookupsite.errors import Conflict, Forbidden, Missing, Refusal
from lookupsite.tenants.models import Member, Role, Tenant, User
from lookupsite.tenants.scope import Scope, all_tenants, enter
from lookupsite.tenants.submissions import respond_once

View = Callable[..., HttpResponseBase]
READING = ("GET", "HEAD", "OPTIONS")


class PageRequest(HttpRequest):
    tenant: Tenant
    member: Member
    user: User
    htmx: HtmxDetails


def page(read: Role = Role.VIEWER, write: Role = Role.EDITOR) -> Callable[[View], View]:
    """Run the view in the scope of the tenant in its address, for members with the role."""

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def guarded(request: PageRequest, tenant: str, **kwargs: Any) -> HttpResponseBase:
            if not request.user.is_authenticated:
                return ask_to_sign_in(request)
            request.member = membership(request.user, tenant)
            request.tenant = request.member.tenant
            enter(Scope(request.tenant, request.user))
            if request.member.role < (read if request.method in READING else max(read, write)):
                raise PermissionDenied
            try:
                respond = functools.partial(view, request, **kwargs)
                response = respond_once(request, respond, _came_from(request))
            except Refusal as refusal:
                response = _show(request, refusal)
            except DataError:
                response = _show(request, Refusal(UNSTORABLE))
            patch_cache_control(response, private=True)
            return response

        return guarded

    return decorate


def memberships(user: User) -> list[Member]:
    with all_tenants():
        return list(
            Member.objects.filter(user=user).select_related("tenant").order_by("tenant__name")
        )


def tenant_context(request: HttpRequest) -> dict[str, Any]:
    if (member := getattr(request, "member", None)) is None:
        return {}
    return {
        "tenant": member.tenant,
        "member": member,
        "can_edit": member.role >= Role.EDITOR,
        "can_admin": member.role >= Role.ADMIN,
        "memberships": SimpleLazyObject(lambda: memberships(member.user)),
    }


def membership(user: User, slug: str) -> Member:
    with all_tenants():
        members = Member.objects.select_related("tenant", "user")
        if (member := members.filter(user=user, tenant__slug=slug).first()) is None:
            raise Http404
    return member


def ask_to_sign_in(request: HttpRequest) -> HttpResponseBase:
    """A page's script asks in a dialog, so that what was typed stays."""
    if "HX-Request" in request.headers:
        return HttpResponse(status=401)
    is_reading = request.method in READING
    return redirect_to_login(request.get_full_path() if is_reading else _came_from(request))


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponseBase:
    """The cookies of a sign-in that has ended may be gone altogether."""
    if request.path.startswith("/t/") and not request.user.is_authenticated:
        return ask_to_sign_in(request)
    return render(request, "403_csrf.html", status=403)


def _came_from(request: HttpRequest) -> str:
    referer = request.headers.get("Referer", "")
    return referer if url_has_allowed_host_and_scheme(referer, {request.get_host()}) else "/"


def _show(request: PageRequest, refusal: Refusal) -> HttpResponseBase:
    if isinstance(refusal, Forbidden) and not request.htmx:
        return render(request, "refusal.html", {"refusal": refusal}, status=403)
    if request.method in READING:
        status = 409 if isinstance(refusal, Conflict) else 400
        status = 404 if isinstance(refusal, Missing) else status
        return render(request, "refusal.html", {"refusal": refusal}, status=status)
    messages.error(request, refusal.message)
    return go_to(request, _came_from(request))
