"""Whether the site is ready, for load balancers and for scripts that wait on it."""

from collections.abc import Iterable
from datetime import timedelta

from django.db import Error
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from kombu.exceptions import OperationalError

from lookupsite.checks import reach_broker
from lookupsite.jobs.models import Pulse
from lookupsite.tenants.middleware import Handler

PULSE_SECONDS = 5


def beat(parts: Iterable[str]) -> None:
    for part in parts:
        Pulse.objects.update_or_create(name=part, defaults={"at": timezone.now()})


def health_check(get_response: Handler) -> Handler:
    """Answers before the host name is checked, since a load balancer asks by address."""
    return lambda request: _health(request) if request.path == "/healthz" else get_response(request)


@never_cache
def _health(request: HttpRequest) -> JsonResponse:
    """`?only=web` asks only whether this machine can serve pages."""
    try:
        recent = timezone.now() - timedelta(seconds=6 * PULSE_SECONDS)
        alive = set(Pulse.objects.filter(at__gt=recent).values_list("name", flat=True))
        parts = {"database": True}
    except Error:
        alive, parts = set(), {"database": False}
    if request.GET.get("only") != "web":
        parts |= {part: part in alive for part in ("workers", "scheduler")}
        parts["broker"] = _broker_answers()
    return JsonResponse(parts, status=200 if all(parts.values()) else 503)


def _broker_answers() -> bool:
    try:
        reach_broker()
    except OperationalError:
        return False
    return True
