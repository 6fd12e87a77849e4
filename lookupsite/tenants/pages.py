"""Pages inside a tenant: who may open them, and how they are addressed."""

import functools
from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db import DataError
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.cache import patch_cache_control
from django.utils.functional import SimpleLazyObject
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from lookupsite.database import UNSTORABLE
from lookupsite.errors import Conflict, Refusal
from lookupsite.tenants.models import Member, Role, Tenant, User
from lookupsite.tenants.scope import Scope, all_tenants, current_tenant, enter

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
                return _ask_to_sign_in(request)
            request.member = membership(request.user, tenant)
            request.tenant = request.member.tenant
            enter(Scope(request.tenant, request.user))
            if request.member.role < (read if request.method in READING else max(read, write)):
                raise PermissionDenied
            try:
                response = view(request, **kwargs)
            except Refusal as refusal:
                response = _show(request, refusal)
            except DataError:
                response = _show(request, Refusal(UNSTORABLE))
            patch_cache_control(response, private=True)
            return response

        return guarded

    return decorate


def page_url(name: str, *args: object, **kwargs: object) -> str:
    slug = current_tenant().slug
    if kwargs:
        return reverse(name, kwargs={"tenant": slug, **kwargs})
    return reverse(name, args=[slug, *args])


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


def _ask_to_sign_in(request: PageRequest) -> HttpResponseBase:
    if request.htmx:  # or the sign-in form would be swapped into a corner of the page
        here = request.htmx.current_url_abs_path or "/"
        return HttpResponseClientRedirect(redirect_to_login(here).url)
    return redirect_to_login(request.get_full_path())


def _show(request: PageRequest, refusal: Refusal) -> HttpResponseBase:
    if request.method in READING:
        status = 409 if isinstance(refusal, Conflict) else 400
        return render(request, "refusal.html", {"refusal": refusal}, status=status)
    messages.error(request, refusal.message)
    back = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(back, {request.get_host()}):
        back = page_url("tenants:home")
    return HttpResponseClientRedirect(back) if request.htmx else redirect(back)
