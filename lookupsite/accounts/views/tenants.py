"""The way into a tenant: choosing one, joining one and accepting an invitation."""

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from lookupsite.accounts.forms import ChoosePasswordForm, TenantForm
from lookupsite.accounts.services.members import accept, add_member, find_invitation
from lookupsite.accounts.services.tenants import ensure_tenant
from lookupsite.files.grants import all_grants
from lookupsite.tenants.decorators import PageRequest, memberships, page
from lookupsite.tenants.models import Role, Tenant, User
from lookupsite.tenants.scope import acting, page_url


@login_required
def home(request: PageRequest) -> HttpResponse:
    slugs = [member.tenant.slug for member in memberships(request.user)]
    if not slugs:
        return redirect("choose_tenant")
    last = request.session.get("tenant")
    return redirect("tenants:home", last if last in slugs else slugs[0])


@page()
def tenant_home(request: PageRequest) -> HttpResponse:
    request.session["tenant"] = request.tenant.slug
    return redirect(page_url("enrichment:overview"))


@login_required
def choose_tenant(request: PageRequest) -> HttpResponse:
    form = TenantForm(request.POST if request.method == "POST" else None)
    if form.is_bound and not request.user.is_operator:
        raise PermissionDenied
    if form.is_valid():
        return _enter_as_admin(request, ensure_tenant(form.cleaned_data["name"]))
    own = memberships(request.user)
    others = Tenant.objects.exclude(id__in=[member.tenant_id for member in own])
    context = {"form": form, "own": own, "others": others if request.user.is_operator else []}
    return render(request, "accounts/choose.html", context)


@login_required
@require_POST
def join_tenant(request: PageRequest, slug: str) -> HttpResponse:
    if not request.user.is_operator:
        raise PermissionDenied
    return _enter_as_admin(request, get_object_or_404(Tenant, slug=slug))


def _enter_as_admin(request: PageRequest, tenant: Tenant) -> HttpResponse:
    with acting(tenant, request.user):
        add_member(request.user, Role.ADMIN)
    return redirect("tenants:home", tenant.slug)


def invitation(request: HttpRequest, signed: str) -> HttpResponse:
    if (found := find_invitation(signed)) is None:
        return render(request, "accounts/invitation.html", status=404)
    user = User.objects.filter(email=found.email).first()
    if user != request.user and (user or not settings.PASSWORDS):
        asking = {"invitation": found, "stranger": True, "has_account": user is not None}
        return render(request, "accounts/invitation.html", asking)
    posted = request.POST if request.method == "POST" else None
    form = ChoosePasswordForm(User(email=found.email), posted)
    if posted is None or not (user or form.is_valid()):
        context = {"invitation": found, "form": None if user else form}
        return render(request, "accounts/invitation.html", context)
    try:
        with transaction.atomic():
            user = user or form.save()
            accept(found, user)
    except IntegrityError:  # another request has just made the account
        return redirect(request.path)
    login(request, user)
    return redirect("tenants:home", found.tenant.slug)


def reference(request: HttpRequest) -> HttpResponse:
    """The page belongs to no tenant, so it links to the tokens of each of the reader's."""
    members = memberships(request.user) if request.user.is_authenticated else []
    return render(request, "api/docs.html", {"tenants": [member.tenant for member in members]})


@page()
def grants(request: PageRequest) -> HttpResponse:
    return render(request, "accounts/grants.html", {"grants": all_grants()})
