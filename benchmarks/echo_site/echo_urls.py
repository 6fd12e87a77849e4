"""The site's routes, one that only authenticates and echoes, and one that pools no events."""

from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request
from rest_framework.response import Response

from lookupsite import urls
from lookupsite.common.limits import run_limits
from lookupsite.engine.events import enrich_events
from lookupsite.tenants.api_views import TenantAPIView
from rules.api.events import events_in
from rules.services.events import served_plan


class EchoView(TenantAPIView):
    def post(self, request: Request) -> Response:
        return Response(request.data)


class UnpooledView(TenantAPIView):
    def post(self, request: Request, id: str) -> HttpResponse:
        enriched = enrich_events(served_plan(id), *events_in(request), run_limits())
        return HttpResponse(enriched.body, "application/json")


urlpatterns = [
    path("api/v1/echo/", EchoView.as_view()),
    path("api/v1/unpooled/<id>/", UnpooledView.as_view()),
    *urls.urlpatterns,
]
