from typing import Any, cast

from allauth.account.utils import get_next_redirect_url
from allauth.socialaccount.adapter import get_adapter
from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth import views as auth
from django.contrib.messages.views import SuccessMessageMixin
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.views import View
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST

from lookupsite.accounts import forms
from lookupsite.accounts.services.sign_in import is_linked, sign_in_tokens
from lookupsite.tenants.models import User


def ways_to_sign_in(request: HttpRequest) -> dict[str, Any]:
    """A context processor."""
    provider = settings.OIDC_NAME if settings.OIDC_ISSUER else ""
    return {
        "passwords_are_on": settings.PASSWORDS,
        "sign_on_provider": provider,
        "is_linked": lambda: is_linked(request.user),
    }


class NeedsPasswords(View):
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if not settings.PASSWORDS:
            raise Http404
        return super().dispatch(request, *args, **kwargs)


class SignIn(auth.LoginView):
    template_name = "accounts/sign_in.html"
    authentication_form = forms.SignInForm

    def get_initial(self) -> dict[str, str]:
        return {"username": self.request.GET.get("email", "")}


class SignInAgain(SignIn):
    """The dialog that a page opens when its sign-in has ended."""

    template_name = "accounts/_sign_in_again.html"

    def form_valid(self, form: Any) -> HttpResponse:
        super().form_valid(form)
        return HttpResponse(status=204, headers={"HX-Trigger": "signedIn"})


@never_cache
@require_GET
def session(request: HttpRequest) -> HttpResponse:
    """A page asks this before it sends a form."""
    return HttpResponse(status=204 if request.user.is_authenticated else 401)


class ChangePassword(NeedsPasswords, SuccessMessageMixin[Any], auth.PasswordChangeView):
    template_name = "accounts/password.html"
    success_message = "Your password is saved."
    success_url = reverse_lazy("home")

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if is_linked(request.user):
            raise Http404
        return super().dispatch(request, *args, **kwargs)

    def get_form_class(self) -> Any:
        has_one = self.request.user.has_usable_password()  # type: ignore[union-attr]
        return forms.ChangePasswordForm if has_one else forms.ChoosePasswordForm


class AskForReset(NeedsPasswords, SuccessMessageMixin[Any], auth.PasswordResetView):
    template_name = "accounts/reset.html"
    form_class = forms.ResetForm
    success_message = "If that address has an account, a link is on its way to it."
    success_url = reverse_lazy("sign_in")

    def get_initial(self) -> dict[str, str]:
        return {"email": self.request.GET.get("email", "")}


class Reset(NeedsPasswords, SuccessMessageMixin[Any], auth.PasswordResetConfirmView):
    template_name = "accounts/password.html"
    form_class = forms.ChoosePasswordForm
    post_reset_login = True
    success_message = "Your password is saved."
    success_url = reverse_lazy("home")


@require_GET
def sign_in_by_link(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    user = User.objects.filter(id=user_id, is_active=True).first()
    if user and sign_in_tokens.check_token(user, token):
        login(request, user)
    elif not request.user.is_authenticated:
        return render(request, "accounts/used_link.html", status=404)
    return redirect("home")


@never_cache
@require_GET  # a form could not lead there: the page's policy holds its redirects to this site
def start_single_sign_on(request: HttpRequest) -> HttpResponse:
    """allauth's own view would let a link choose the scope, or join two accounts."""
    if not settings.OIDC_ISSUER:
        raise Http404
    provider = get_adapter().get_provider(request, settings.OIDC_PROVIDER_ID)
    return cast(HttpResponse, provider.redirect(request, "login", get_next_redirect_url(request)))


@never_cache
@require_GET
def finish_single_sign_on(request: HttpRequest, provider_id: str) -> HttpResponse:
    from allauth.socialaccount.providers.openid_connect.views import callback  # slow to import

    return cast(HttpResponse, callback(request, provider_id))


@csrf_exempt  # the provider itself posts here, and signs what it sends
@require_POST
def provider_sign_out(request: HttpRequest) -> HttpResponse:
    from lookupsite.accounts.oidc import ProviderSignOut  # slow to import

    view = ProviderSignOut.as_view()
    return cast(HttpResponse, view(request, provider_id=settings.OIDC_PROVIDER_ID))
