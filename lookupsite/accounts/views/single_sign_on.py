"""Leaving for the OpenID Connect provider, and coming back."""

from typing import cast

from allauth.account.utils import get_next_redirect_url
from allauth.socialaccount.adapter import get_adapter
from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET


@never_cache
@require_GET  # a form could not lead there: the page's policy holds its redirects to this site
def start(request: HttpRequest) -> HttpResponse:
    """allauth's own view would let a link choose the scope, or join two accounts."""
    if not settings.OIDC_ISSUER:
        raise Http404
    provider = get_adapter().get_provider(request, settings.OIDC_PROVIDER_ID)
    return cast(HttpResponse, provider.redirect(request, "login", get_next_redirect_url(request)))


@never_cache
@require_GET
def finish(request: HttpRequest, provider_id: str) -> HttpResponse:
    from allauth.socialaccount.providers.openid_connect.views import callback  # slow to import

    return cast(HttpResponse, callback(request, provider_id))
