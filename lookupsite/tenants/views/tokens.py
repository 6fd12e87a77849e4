from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from lookupsite.tenants.forms import TokenForm
from lookupsite.tenants.models import Role
from lookupsite.tenants.pages import PageRequest, page
from lookupsite.tenants.scope import page_url
from lookupsite.tenants.tokens import create_token, revoke_token, tokens_managed_by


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
    context = {"form": form, "secret": secret, "tokens": managed, "api": api}
    return render(request, "tenants/tokens.html", context, status=400 if form.errors else 200)


@page(write=Role.VIEWER)
@require_POST
def revoke(request: PageRequest, id: str) -> HttpResponse:
    token = get_object_or_404(tokens_managed_by(request.user, request.member.role), id=id)
    revoke_token(token)
    messages.success(request, f"The token “{token}” no longer works.")
    return redirect(page_url("tenants:tokens"))
