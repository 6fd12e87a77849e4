from datetime import timedelta

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.core import signing
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods, require_safe

from lookupsite.common.api_errors import error_response
from lookupsite.common.pages import page_of
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.backends.disk import PART_SALT
from lookupsite.files.downloads import download_response, listed_downloads, origins_of
from lookupsite.files.models import Download
from lookupsite.tenants.decorators import PageRequest, page


@page()
@require_safe
def downloads(request: PageRequest) -> HttpResponse:
    shown = page_of(request, listed_downloads())
    origins = origins_of(list(shown))
    rows = [(each, origins.get(each.id)) for each in shown]
    context = {"page": shown, "rows": rows, "days": settings.RESULT_DAYS}
    return render(request, "files/downloads.html", context)


@page()
@require_safe
def download(request: PageRequest, id: str) -> HttpResponseBase:
    return download_response(get_object_or_404(Download, id=id))


def link(request: HttpRequest, **address: str) -> HttpResponseBase:
    """Where the button in a mail leads."""
    if not request.user.is_authenticated:
        # A file that answered the sign-in form would leave that form on the screen.
        return redirect_to_login(f"{request.path}?landing=1")
    return _linked_file(request, **address)


@page()
@require_safe
def _linked_file(request: PageRequest, id: str) -> HttpResponseBase:
    found = get_object_or_404(Download, id=id)
    if not found.link_is_valid:
        context = {"download": found, "days": settings.LINK_DAYS}
        return render(request, "files/expired.html", context, status=410)
    if "landing" in request.GET:
        response = render(request, "files/landing.html", {"download": found})
        response["Refresh"] = f"0; url={request.path}"
        return response
    return download_response(found)


@csrf_exempt  # the signature is the authority, as it is on S3
@require_http_methods(["PUT"])
def upload_part(request: HttpRequest, signed: str) -> HttpResponse:
    try:
        lifetime = timedelta(days=settings.UPLOAD_DAYS)
        transfer, number, at, size = signing.loads(signed, salt=PART_SALT, max_age=lifetime)
        store.backend().write_part(transfer, number, at, size, request)
    except signing.BadSignature:
        error = "This address is wrong or has expired. Get the upload again for fresh ones."
        return JsonResponse({"error": error, "code": "permission_denied"}, status=403)
    except (Refusal, OSError) as error:
        if (answer := error_response(error, {})) is None:
            raise
        return JsonResponse(answer.data, status=answer.status_code)
    return HttpResponse()
