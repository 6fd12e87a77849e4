from collections.abc import Sequence

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from lookupsite.common.conflicts import check_unchanged, merge
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.errors import Refusal
from lookupsite.tenants.creating import rename_tenant
from lookupsite.tenants.forms import InviteForm, RenameForm, RoleForm
from lookupsite.tenants.members import change_role, invite, mail_problem, remove_member, withdraw
from lookupsite.tenants.models import Invitation, Member, Role
from lookupsite.tenants.pages import PageRequest, page
from lookupsite.tenants.scope import page_url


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
    return render_form(request, "tenants/members.html", context)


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
    return render_form(request, "tenants/_rename_dialog.html", {"form": form})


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
