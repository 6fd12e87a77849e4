from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from lookupsite.errors import Refusal
from lookupsite.tenants.forms import InviteForm, RoleForm
from lookupsite.tenants.members import change_role, invite, remove_member, withdraw
from lookupsite.tenants.models import Invitation, Member, Role
from lookupsite.tenants.pages import PageRequest, page, page_url


@page(write=Role.ADMIN)
def members(request: PageRequest) -> HttpResponse:
    form = InviteForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            return _done(request, f"An invitation is on its way to {invite(**form.cleaned_data)}.")
        except Refusal as refusal:
            form.add_error("email", refusal.message)
    context = {
        "form": form,
        "members": Member.objects.select_related("user"),
        "invitations": Invitation.objects.all(),
        "roles": Role.choices,
    }
    return render(request, "tenants/members.html", context)


@page(write=Role.ADMIN)
@require_POST
def set_role(request: PageRequest, id: str) -> HttpResponse:
    member, form = get_object_or_404(Member, id=id), RoleForm(request.POST)
    if not form.is_valid():
        raise Refusal("Choose viewer, editor or admin.")
    change_role(member, form.cleaned_data["role"])
    return _done(request, f"{member} now has the {member.get_role_display().lower()} role.")


@page(write=Role.ADMIN)
@require_POST
def remove(request: PageRequest, id: str) -> HttpResponse:
    member = get_object_or_404(Member, id=id)
    remove_member(member)
    if member.user == request.user:
        return redirect("home")
    return _done(request, f"{member} is removed, and their tokens no longer work.")


@page(write=Role.ADMIN)
@require_POST
def withdraw_invitation(request: PageRequest, id: str) -> HttpResponse:
    invitation = get_object_or_404(Invitation, id=id)
    withdraw(invitation)
    return _done(request, f"The invitation of {invitation} is withdrawn.")


def _done(request: PageRequest, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect(page_url("tenants:members"))
