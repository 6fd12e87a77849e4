"""The routes of a run that say what it missed and why, and that mend it."""

import msgspec
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from ingestion.actions.fixing import fix_and_rerun
from ingestion.api import outputs
from ingestion.api.inputs import (
    NewFixSerializer,
    RowFilterSerializer,
    RuleFilterSerializer,
)
from ingestion.finding import all_runs
from ingestion.insight.gaps import Gaps
from ingestion.insight.history import changes_since
from ingestion.insight.rows import browse, empty_for, explain_row, missing
from ingestion.insight.worksheet import Worksheet
from ingestion.insight.worksheet_file import filled_rows, worksheet_response
from ingestion.work.task import recipe_of
from lookupsite.api.views import TenantViewSet
from rules.api.serializers import ExplanationSerializer
from rules.engine.document import to_data


class InsightViewSet(TenantViewSet):
    queryset = all_runs()
    serializer_class = outputs.RunSerializer
    lookup_field = "id"

    @extend_schema(
        summary="Read what a run mapped and used", responses=outputs.RunSummarySerializer
    )
    @action(["get"], detail=True)
    def summary(self, request: Request, id: str) -> Response:
        gaps = Gaps(run := self.get_object())
        summary = {
            "mapped": gaps.mapped(),
            "weight_field": gaps.weight,
            "total_weight": gaps.summary.total_weight if gaps.weight else None,
            "approximate": gaps.summary.approximate,
            "read_as": recipe_of(run).layout,
            "versions": run.snapshot.versions,
            "changes_since": changes_since(run),
            "document": to_data(gaps.document),
        }
        return Response(outputs.RunSummarySerializer(summary).data)

    @extend_schema(
        summary="List a run's unmatched values",
        parameters=[RuleFilterSerializer],
        responses=outputs.UnmatchedSerializer(many=True),
    )
    @action(["get"], detail=True)
    def unmatched(self, request: Request, id: str) -> Response:
        """The largest first, each with a close key if there is one."""
        gaps, position = self._gaps(request)
        page = gaps.described(self.paginate_queryset(gaps.unmatched(position)) or [])
        return self.get_paginated_response(outputs.UnmatchedSerializer(page, many=True).data)

    @extend_schema(
        summary="List a run's ambiguous values",
        parameters=[RuleFilterSerializer],
        responses=outputs.AmbiguousSerializer(many=True),
    )
    @action(["get"], detail=True)
    def ambiguous(self, request: Request, id: str) -> Response:
        gaps, position = self._gaps(request)
        page = gaps.ties(self.paginate_queryset(gaps.ambiguous(position)) or [])
        return self.get_paginated_response(outputs.AmbiguousSerializer(page, many=True).data)

    @extend_schema(
        summary="Download a rule's unmatched values, to fill in",
        parameters=[RuleFilterSerializer],
        responses={(200, "text/csv"): OpenApiTypes.BINARY},
    )
    @action(["get"], detail=True)
    def worksheet(self, request: Request, id: str) -> HttpResponse:
        """With no `rule`, those of the rule with the largest miss."""
        gaps, position = self._gaps(request)
        return worksheet_response(Worksheet(gaps, position))

    @extend_schema(
        summary="Add rows for unmatched values, and run again",
        request=NewFixSerializer,
        responses={202: outputs.FixSerializer},
    )
    @action(["post"], detail=True)
    def fixes(self, request: Request, id: str) -> Response:
        """The rows become a version of the rule's lookup. Once done, `rerun` is the new run."""
        gaps, given = Gaps(self.get_object()), NewFixSerializer.checked(request.data)
        sheet = Worksheet(gaps, gaps.position_of(given.validated_data["rule"]))
        rows = given.validated_data.get("rows") or filled_rows(
            sheet, given.stored_file().source(), given.file_options()
        )
        return Response(outputs.FixSerializer(fix_and_rerun(sheet, rows)).data, 202)

    @extend_schema(summary="Read a fix", responses=outputs.FixSerializer)
    @action(["get"], detail=True, url_path=r"fixes/(?P<fix_id>\w+)")
    def fix(self, request: Request, id: str, fix_id: str) -> Response:
        fix = get_object_or_404(self.get_object().fixes, id=fix_id)
        return Response(outputs.FixSerializer(fix).data)

    @extend_schema(
        summary="List a run's enriched rows",
        parameters=[RowFilterSerializer],
        responses=outputs.RunRowsSerializer,
    )
    @action(["get"], detail=True)
    def rows(self, request: Request, id: str) -> Response:
        run = self.get_object()
        wanted = RowFilterSerializer.check(request.query_params)
        only = [missing(Gaps(run).miss_at(wanted["unmatched"]))] if wanted["unmatched"] else []
        if wanted["empty_for"]:
            only.append(empty_for(Gaps(run).position_of(wanted["empty_for"]) or 0))
        found = browse(run, wanted["search"], wanted["cursor"], wanted["page_size"], only)
        here = request.build_absolute_uri()
        links = {
            name: cursor and replace_query_param(here, "cursor", cursor)
            for name, cursor in (("next", found.next), ("previous", found.previous))
        }
        page = {"results": found.rows, "stopped_at": found.stopped_at, **links}
        return Response(outputs.RunRowsSerializer(page).data)

    @extend_schema(summary="Explain one of a run's rows", responses=ExplanationSerializer)
    @action(["get"], detail=True, url_path=r"rows/(?P<row>[0-9-]+)/explain")
    def explain(self, request: Request, id: str, row: str) -> HttpResponse:
        """With the rules and versions that the run used."""
        _, explanation = explain_row(self.get_object(), row)
        return HttpResponse(msgspec.json.encode(explanation), content_type="application/json")

    def _gaps(self, request: Request) -> tuple[Gaps, int | None]:
        gaps, wanted = Gaps(self.get_object()), RuleFilterSerializer.checked(request.query_params)
        return gaps, gaps.position_of(wanted.validated_data["rule"])
