"""`/metrics`, for Prometheus, and the timing of requests."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.db.models import Count, Min
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from prometheus_client import core, exposition
from prometheus_client.registry import Collector

from lookupsite.common.pages import Handler
from lookupsite.jobs.models import UNFINISHED, Job
from lookupsite.jobs.worker import ready_jobs
from lookupsite.metrics.counters import METRICS, REQUEST_SECONDS, SUM, Metric, flush
from lookupsite.metrics.models import Total

Parts = dict[tuple[str, ...], dict[str, float]]  # by labels: the sum, and each bucket's count


def metrics(get_response: Handler) -> Handler:
    """Middleware. It answers before the host name is checked, since Prometheus asks by address."""
    if not settings.METRICS_TOKEN:
        raise MiddlewareNotUsed

    def handle(request: HttpRequest) -> HttpResponseBase:
        if request.path == "/metrics":
            return _scrape(request)
        started = time.monotonic()
        response = get_response(request)
        route = request.resolver_match.view_name if request.resolver_match else "other"
        REQUEST_SECONDS.add(time.monotonic() - started, route, str(response.status_code))
        return response

    return handle


@never_cache
def _scrape(request: HttpRequest) -> HttpResponse:
    given = request.headers.get("Authorization", "")
    if not constant_time_compare(given, f"Bearer {settings.METRICS_TOKEN}"):
        error = "Send the site's LOOKUPSITE_METRICS_TOKEN, as `Authorization: Bearer TOKEN`."
        answer = {"error": error, "code": "authentication_failed"}
        return JsonResponse(answer, status=401, headers={"WWW-Authenticate": "Bearer"})
    flush()
    return HttpResponse(exposition.generate_latest(_Site()), "text/plain; version=0.0.4")


class _Site(Collector):
    def collect(self) -> Iterator[core.Metric]:
        yield from _queue()
        stored: defaultdict[str, Parts] = defaultdict(lambda: defaultdict(dict))
        for key, value in Total.objects.order_by("key").values_list("key", "value"):
            name, labels, part = json.loads(key)
            stored[name][tuple(labels)][part] = value
        for metric in METRICS:
            yield (_histogram if metric.buckets else _counter)(metric, stored[metric.name])


def _queue() -> Iterator[core.Metric]:
    depth = core.GaugeMetricFamily("lookupsite_jobs", "Unfinished jobs.", labels=["status"])
    jobs = Job.everywhere.filter(status__in=UNFINISHED)
    counts = dict(jobs.values_list("status").annotate(Count("id")))
    for status in UNFINISHED:
        depth.add_metric([status.value], counts.get(status, 0))
    yield depth
    oldest = ready_jobs().aggregate(at=Min("not_before"))["at"]
    yield core.GaugeMetricFamily(
        "lookupsite_queue_age_seconds",
        "How long the oldest job that could start has been queued.",
        (timezone.now() - oldest).total_seconds() if oldest else 0,
    )


def _counter(metric: Metric, stored: Parts) -> core.Metric:
    family = core.CounterMetricFamily(metric.name, metric.help, labels=metric.labels)
    for labels, parts in stored.items():
        family.add_metric(labels, parts[SUM])
    return family


def _histogram(metric: Metric, stored: Parts) -> core.Metric:
    family = core.HistogramMetricFamily(metric.name, metric.help, labels=metric.labels)
    bounds = [*map(str, metric.buckets), "+Inf"]
    for labels, parts in stored.items():
        counts = accumulate(parts.get(bound, 0) for bound in bounds)
        family.add_metric(labels, list(zip(bounds, counts, strict=True)), parts[SUM])
    return family
