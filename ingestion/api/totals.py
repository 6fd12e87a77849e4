"""The routes of a run's totals."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from ingestion.api.serializers import RunSerializer
from ingestion.models import Run
from ingestion.services.totals import earlier_run, total_and_rerun, totals_of
from lookupsite.common.api import QuerySerializer, StrictSerializer
from lookupsite.common.pages import text_download
from lookupsite.tenants.api_views import TenantViewSet


def _texts(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), **options)


class GroupingSerializer(QuerySerializer):
    by = _texts(default=list, max_length=20, help_text="Group by only these of the run's fields.")


class TotalsFilterSerializer(GroupingSerializer):
    since = serializers.CharField(default="", help_text="The id of a run to compare with.")
    page = serializers.IntegerField(required=False)
    page_size = serializers.IntegerField(required=False)


class NewTotalsSerializer(StrictSerializer):
    by = _texts(default=list)
    sum = _texts(default=list)


class SumsSerializer(serializers.Serializer[Any]):
    rows = serializers.IntegerField()
    sums = _texts(help_text="Decimal text, one for each of `sum`.")


class GroupSerializer(SumsSerializer):
    values = _texts(help_text="One for each of `by`.")
    changes = _texts(required=False, help_text="With `since`: how much each sum has changed.")


class InputSumsSerializer(SumsSerializer):
    sums = serializers.ListField(
        child=serializers.CharField(allow_null=True), help_text="Null for a field that rules made."
    )


class RunTotalsSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField()
    next = serializers.CharField(allow_null=True)
    previous = serializers.CharField(allow_null=True)
    results = GroupSerializer(many=True)
    by = _texts()
    sum = _texts()
    total = SumsSerializer()
    dropped = SumsSerializer()
    input = InputSumsSerializer()


class RunTotalsViewSet(TenantViewSet):
    queryset = Run.objects.with_pipeline()
    lookup_field = "id"

    @extend_schema(
        summary="List a run's totals",
        parameters=[TotalsFilterSerializer],
        responses=RunTotalsSerializer,
    )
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
    def add(self, request: Request, id: str) -> Response:
        run, given = self.get_object(), NewTotalsSerializer.check(request.data)
        return Response(RunSerializer(total_and_rerun(run, given["by"], given["sum"])).data, 202)

    @extend_schema(
        operation_id="runs_totals_csv",
        summary="Download a run's totals as CSV",
        parameters=[GroupingSerializer],
        responses={(200, "text/csv"): OpenApiTypes.BINARY},
    )
    def csv(self, request: Request, id: str) -> HttpResponse:
        return self._download(request, "csv")

    @extend_schema(
        operation_id="runs_totals_xlsx",
        summary="Download a run's totals as a workbook",
        parameters=[GroupingSerializer],
        responses={(200, "application/octet-stream"): OpenApiTypes.BINARY},
    )
    def xlsx(self, request: Request, id: str) -> HttpResponse:
        return self._download(request, "xlsx")

    def _download(self, request: Request, extension: str) -> HttpResponse:
        by = GroupingSerializer.check(request.query_params)["by"]
        return text_download(*totals_of(self.get_object(), by).file(extension))
