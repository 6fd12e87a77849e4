"""A tenant's settings: members, tokens, usage and the audit log."""

from collections.abc import Sequence

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from lookupsite.accounts.forms import InviteForm, RenameForm, RoleForm, TokenForm
from lookupsite.accounts.services.members import (
    change_role,
    invite,
    mail_problem,
    remove_member,
    withdraw,
)
from lookupsite.accounts.services.tenants import rename_tenant
from lookupsite.common.conflicts import check_unchanged, merge
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.common.pages import page_of
from lookupsite.errors import Refusal
from lookupsite.files.quotas import tenant_usage
from lookupsite.tenants.audit import links_of, search_entries
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import AuditEntry, Invitation, Member, Role
from lookupsite.tenants.scope import page_url
from lookupsite.tenants.tokens import create_token, revoke_token, token_days, tokens_managed_by


@page(write=Role.ADMIN)
def members(request: PageRequest) -> HttpResponse:
    form = InviteForm(request.POST if request.method == "POST" else None)
    with showing_refusals(form):
        if form.is_valid():
            return _done(request, f"An invitation is on its way to {invite(**form.cleaned_data)}.")
    context = {
        "form": form,
        "members": Member.objects.select_related("user"),
        "invitations": [(each, mail_problem(each)) for each in Invitation.objects.all()],
        "roles": Role.choices,
    }
    return render_form(request, "accounts/members.html", context)


@page(write=Role.ADMIN)
@require_POST
def set_role(request: PageRequest, id: str) -> HttpResponse:
    member, form = get_object_or_404(Member, id=id), RoleForm(request.POST)
    if not form.is_valid():
        raise Refusal("Choose viewer, editor or admin.")
    check_unchanged(request, member.role, f"{_role_of(member)}, which somebody else gave them.")
    withdrawn = change_role(member, form.cleaned_data["role"])
    return _done(request, f"{_role_of(member)}.", withdrawn)


@page(write=Role.ADMIN)
@require_POST
def remove(request: PageRequest, id: str) -> HttpResponse:
    member = get_object_or_404(Member, id=id)
    withdrawn = remove_member(member)
    if member.user == request.user:
        return redirect("home")
    return _done(request, f"{member} is removed, and their tokens no longer work.", withdrawn)


@page(write=Role.VIEWER)
@require_POST
def leave(request: PageRequest) -> HttpResponse:
    remove_member(request.member)
    messages.success(request, f"You have left {request.tenant}.")
    return redirect("home")


@page(read=Role.ADMIN)
def rename(request: PageRequest) -> HttpResponseBase:
    current = {"name": request.tenant.name}
    form = RenameForm(request.POST or None, initial=current)
    form.drawn_from(request, current)
    with showing_refusals(form):
        if form.is_valid():
            rename_tenant(merge(form.seen, form.cleaned_data, current)["name"])
            return HttpResponseClientRefresh()
    return render_form(request, "accounts/_rename_dialog.html", {"form": form})


@page(write=Role.ADMIN)
@require_POST
def withdraw_invitation(request: PageRequest, id: str) -> HttpResponse:
    invitation = get_object_or_404(Invitation, id=id)
    withdraw(invitation)
    return _done(request, f"The invitation of {invitation} is withdrawn.")


def _role_of(member: Member) -> str:
    return f"{member} now has the {member.get_role_display().lower()} role"


def _done(request: PageRequest, message: str, withdrawn: Sequence[str] = ()) -> HttpResponse:
    messages.success(request, message)
    if withdrawn:
        went = f"Their invitations of {', '.join(withdrawn)} are withdrawn"
        messages.warning(request, f"{went}, since only an admin can invite. Send them again.")
    return redirect(page_url("tenants:members"))


@page(write=Role.VIEWER)
@never_cache
def tokens(request: PageRequest) -> HttpResponse:
    form = TokenForm(request.POST if request.method == "POST" else None, request.member.role)
    secret = None
    if form.is_valid():
        _, secret = create_token(**form.cleaned_data, member=request.member)
        form = TokenForm(None, request.member.role)
    managed = tokens_managed_by(request.user, request.member.role)
    api = request.build_absolute_uri("/api/v1/")
    context = {"form": form, "secret": secret, "tokens": managed, "api": api, "days": token_days()}
    return render(request, "accounts/tokens.html", context, status=400 if form.errors else 200)


@page(write=Role.VIEWER)
@require_POST
def revoke(request: PageRequest, id: str) -> HttpResponse:
    token = get_object_or_404(tokens_managed_by(request.user, request.member.role), id=id)
    revoke_token(token)
    messages.success(request, f"The token “{token}” no longer works.")
    return redirect(page_url("tenants:tokens"))


@page()
@require_safe
def usage(request: PageRequest) -> HttpResponse:
    found = tenant_usage()
    context = {
        "usage": found,
        "storage_share": min(found.storage.used / max(found.storage.limit, 1), 1),
        "runs_share": min(found.runs / max(found.run_limit, 1), 1),
    }
    return render(request, "accounts/usage.html", context)


@page(read=Role.ADMIN)
def audit_log(request: PageRequest) -> HttpResponse:
    search = request.GET.get("search", "")
    entries = search_entries(AuditEntry.objects.all(), search)
    shown = page_of(request, entries)
    links = links_of(list(shown))
    rows = [(entry, links.get(entry.object_id)) for entry in shown]
    context = {"page": shown, "rows": rows, "search": search}
    return render(request, "accounts/audit.html", context)
