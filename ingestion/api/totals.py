"""The routes of a run's totals."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from ingestion.api.serializers import RunSerializer
from ingestion.models import Run
from ingestion.services.totals import earlier_run, total_and_rerun, totals_of
from lookupsite.common.api import PageSerializer, QuerySerializer, StrictSerializer, TextsField
from lookupsite.common.pages import text_download
from lookupsite.tenants.api_views import TenantAPIView, TenantViewSet


class GroupingSerializer(QuerySerializer):
    by = TextsField(
        default=list, max_length=20, help_text="Group by only these of the run's fields."
    )


class TotalsFilterSerializer(GroupingSerializer):
    since = serializers.CharField(default="", help_text="The id of a run to compare with.")
    page = serializers.IntegerField(required=False)
    page_size = serializers.IntegerField(required=False)


class NewTotalsSerializer(StrictSerializer):
    by = TextsField(default=list)
    sum = TextsField(default=list)


class SumsSerializer(serializers.Serializer[Any]):
    rows = serializers.IntegerField()
    sums = TextsField(help_text="Decimal text, one for each of `sum`.")


class GroupSerializer(SumsSerializer):
    values = TextsField(help_text="One for each of `by`.")
    changes = TextsField(required=False, help_text="With `since`: how much each sum has changed.")


class InputSumsSerializer(SumsSerializer):
    sums = TextsField(
        child=serializers.CharField(allow_null=True), help_text="Null for a field that rules made."
    )


class RunTotalsSerializer(PageSerializer):
    results = GroupSerializer(many=True)
    by = TextsField()
    sum = TextsField()
    total = SumsSerializer()
    dropped = SumsSerializer()
    input = InputSumsSerializer()


class RunTotalsViewSet(TenantViewSet):
    @extend_schema(
        summary="List a run's totals",
        parameters=[TotalsFilterSerializer],
        responses=RunTotalsSerializer,
    )
    @action(["get"], detail=True)
    def totals(self, request: Request, id: str) -> Response:
        """The largest first sum first."""
        wanted = TotalsFilterSerializer.check(request.query_params)
        report = totals_of(self.get_object(), wanted["by"])
        stored, width = report.stored, len(report.stored.sum)
        groups: Any = (
            report.since(earlier_run(wanted["since"])) if wanted["since"] else report.groups
        )
        results = [
            {"values": each.values, "rows": each.rows, "sums": each.sums[:width]}
            | ({"changes": each.sums[width:]} if wanted["since"] else {})
            for each in self.paginate_queryset(groups) or []
        ]
        answer = self.get_paginated_response(results).data | {
            "by": report.by,
            "sum": stored.sum,
            "total": report.groups.total,
            "dropped": stored.dropped,
            "input": {"rows": stored.input.rows, "sums": stored.input_sums},
        }
        return Response(RunTotalsSerializer(answer).data)

    @extend_schema(
        summary="Add totals to a run's pipeline, and run again",
        request=NewTotalsSerializer,
        responses={202: RunSerializer},
    )
    @totals.mapping.post
    def add_totals(self, request: Request, id: str) -> Response:
        run, given = self.get_object(), NewTotalsSerializer.check(request.data)
        return Response(RunSerializer(total_and_rerun(run, given["by"], given["sum"])).data, 202)


class TotalsFileView(TenantAPIView):
    extension = ""

    @extend_schema(
        summary="Download a run's totals",
        parameters=[GroupingSerializer],
        responses={(200, "*/*"): OpenApiTypes.BINARY},
    )
    def get(self, request: Request, id: str) -> HttpResponse:
        run, query = get_object_or_404(Run, id=id), GroupingSerializer.check(request.query_params)
        return text_download(*totals_of(run, query["by"]).file(self.extension))
