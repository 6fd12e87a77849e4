"""What runs add to the routes of lookups and of pipelines."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from enrichment.models import LookupVersion
from ingestion.api.outputs import ImpactSerializer, RuleRatesSerializer
from ingestion.insight.history import match_rates
from ingestion.insight.impact import impacts_of, replay_again
from ingestion.models import Impact
from lookupsite.api.views import TenantViewSet
from rules.models import Pipeline


class ImpactViewSet(TenantViewSet):
    queryset = Impact.objects.all()
    serializer_class = ImpactSerializer
    bodiless = ("create",)

    @extend_schema(summary="List what a held version would change")
    def list(self, request: Request, lookup_id: str, number: str) -> Response:
        """One replay for each pipeline that has a finished run. The first request starts them."""
        impacts = [impact for _, impact in impacts_of(self._version()) if impact]
        page = self.paginate_queryset(impacts)
        return self.get_paginated_response(ImpactSerializer(page, many=True).data)

    @extend_schema(summary="Start failed replays again", request=None, responses={202: None})
    def create(self, request: Request, lookup_id: str, number: str) -> Response:
        replay_again(self._version())
        return Response(status=202)

    def _version(self) -> LookupVersion:
        return get_object_or_404(LookupVersion, lookup__removed_at=None, **self.kwargs)


class MatchRateViewSet(TenantViewSet):
    queryset = Pipeline.objects.defer("saved", "served")
    serializer_class = RuleRatesSerializer
    lookup_field = "id"

    @extend_schema(summary="List the match rates of a pipeline's recent runs")
    def list(self, request: Request, id: str) -> Response:
        page = self.paginate_queryset(match_rates(self.get_object()))
        return self.get_paginated_response(RuleRatesSerializer(page, many=True).data)
