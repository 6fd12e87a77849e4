"""Doing what a form asks once, though a second click or a reload sends it again."""

import hashlib
import time
from collections.abc import Callable
from datetime import timedelta

import msgspec
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone

from lookupsite.common.forms import go_to
from lookupsite.errors import Conflict
from lookupsite.tenants.models import Submission

_PATIENCE_SECONDS = 20
_ABANDONED_AFTER = timedelta(minutes=5)  # its process has died
KEPT_FOR = timedelta(days=2)


def respond_once(
    request: HttpRequest, respond: Callable[[], HttpResponseBase], back: str
) -> HttpResponseBase:
    """A repeat is led to where the first was, or else `back`. A refused form can be sent again."""
    if "submission" not in request.POST:
        return respond()
    submission, is_first = _claim(_digest(request))
    if not is_first:
        messages.info(request, "That was sent twice, and has been done once.")
        return go_to(request, submission.location)
    try:
        response = respond()
        if response.status_code < 400:
            submission.location = response.get("Location") or response.get("HX-Redirect") or back
        return response
    finally:
        if submission.location:
            Submission.objects.filter(id=submission.id).update(location=submission.location)
        else:
            submission.delete()


def _digest(request: HttpRequest) -> str:
    """The same page with other values, as after Back, is another submission."""
    values = [pair for pair in request.POST.lists() if pair[0] != "csrfmiddlewaretoken"]
    files = [(file.name, file.size) for file in request.FILES.dict().values()]  # type: ignore[union-attr]
    sent = [request.user.pk, request.get_full_path(), values, files]
    return hashlib.sha256(msgspec.json.encode(sent)).hexdigest()


def _claim(digest: str) -> tuple[Submission, bool]:
    """Waits while an earlier request has it."""
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < give_up:
        submission, is_first = Submission.objects.get_or_create(digest=digest)
        if is_first or submission.location:
            return submission, is_first
        if submission.created_at < timezone.now() - _ABANDONED_AFTER:
            submission.delete()
        time.sleep(0.05)
    raise Conflict("That is still being saved. Look again in a moment.", "busy")
