"""Whether the site is ready, for load balancers and for scripts that wait on it."""

from collections.abc import Iterable
from datetime import timedelta

from django.db import Error
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from kombu.exceptions import OperationalError

from lookupsite.checks import reach_broker
from lookupsite.common.pages import Handler
from lookupsite.jobs.models import Heartbeat

HEARTBEAT_SECONDS = 5


def record_heartbeats(services: Iterable[str]) -> None:
    for service in services:
        Heartbeat.objects.update_or_create(name=service, defaults={"at": timezone.now()})


def health_check(get_response: Handler) -> Handler:
    """Answers before the host name is checked, since a load balancer asks by address."""
    return lambda request: _health(request) if request.path == "/healthz" else get_response(request)


@never_cache
def _health(request: HttpRequest) -> JsonResponse:
    """`?only=web` asks only whether this machine can serve pages."""
    try:
        recent = timezone.now() - timedelta(seconds=6 * HEARTBEAT_SECONDS)
        alive = set(Heartbeat.objects.filter(at__gt=recent).values_list("name", flat=True))
        services = {"database": True}
    except Error:
        alive, services = set(), {"database": False}
    if request.GET.get("only") != "web":
        services |= {service: service in alive for service in ("workers", "scheduler")}
        services["broker"] = _broker_answers()
    return JsonResponse(services, status=200 if all(services.values()) else 503)


def _broker_answers() -> bool:
    try:
        reach_broker()
    except OperationalError:
        return False
    return True
