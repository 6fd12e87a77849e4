"""The routes of runs and watches."""

from typing import Any

import msgspec
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django_filters import rest_framework as filters
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema, extend_schema_view
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from enrichment.models import LookupVersion
from ingestion.api import serializers
from ingestion.api.totals import RunTotalsViewSet
from ingestion.models import Impact, Run, Watch
from ingestion.services import runs
from ingestion.services.impact import impacts_of, replay_again
from ingestion.services.previews import preview_run
from ingestion.services.results import changes_since, check_done, match_rates, result_of, spec_of
from ingestion.services.rows import browse, empty_for, explain_row, in_group, missing
from ingestion.services.unmatched import RunAnalysis
from ingestion.services.watches import add_watch, latest_arrivals, queue_check, remove_watch
from ingestion.services.worksheet_files import filled_rows, worksheet_csv
from ingestion.services.worksheets import Worksheet, fix_and_rerun
from lookupsite.common.pages import text_download
from lookupsite.engine.documents.document import to_data
from lookupsite.files.downloads import download_response, stored_file_response
from lookupsite.tenants.api_views import TenantViewSet
from rules.models import Pipeline


class RunResultsViewSet(TenantViewSet):
    queryset = Run.objects.with_pipeline()
    serializer_class = serializers.RunSerializer
    lookup_field = "id"

    @extend_schema(
        summary="Read what a run mapped and used", responses=serializers.RunSummarySerializer
    )
    @action(["get"], detail=True)
    def summary(self, request: Request, id: str) -> Response:
        analysis = RunAnalysis(run := self.get_object())
        summary = {
            "mapped": analysis.mapped(),
            "weight_field": analysis.weight,
            "total_weight": analysis.summary.total_weight if analysis.weight else None,
            "approximate": analysis.summary.approximate,
            "read_as": spec_of(run).layout,
            "versions": run.snapshot.versions,
            "changes_since": changes_since(run),
            "document": to_data(analysis.document),
        }
        return Response(serializers.RunSummarySerializer(summary).data)

    @extend_schema(
        summary="List a run's unmatched values",
        parameters=[serializers.RuleFilterSerializer],
        responses=serializers.UnmatchedSerializer(many=True),
    )
    @action(["get"], detail=True)
    def unmatched(self, request: Request, id: str) -> Response:
        """The largest first, each with a close key if there is one."""
        analysis, position = self._analysis(request)
        page = analysis.described(self.paginate_queryset(analysis.unmatched(position)) or [])
        return self.get_paginated_response(serializers.UnmatchedSerializer(page, many=True).data)

    @extend_schema(
        summary="List a run's ambiguous values",
        parameters=[serializers.RuleFilterSerializer],
        responses=serializers.AmbiguousSerializer(many=True),
    )
    @action(["get"], detail=True)
    def ambiguous(self, request: Request, id: str) -> Response:
        analysis, position = self._analysis(request)
        page = analysis.ties(self.paginate_queryset(analysis.ambiguous(position)) or [])
        return self.get_paginated_response(serializers.AmbiguousSerializer(page, many=True).data)

    @extend_schema(
        summary="Download a rule's unmatched values, to fill in",
        parameters=[serializers.RuleFilterSerializer],
        responses={(200, "text/csv"): OpenApiTypes.BINARY},
    )
    @action(["get"], detail=True)
    def worksheet(self, request: Request, id: str) -> HttpResponse:
        """With no `rule`, those of the rule with the largest miss."""
        sheet = Worksheet(*self._analysis(request))
        return text_download(worksheet_csv(sheet), sheet.file_name)

    @extend_schema(
        summary="Add rows for unmatched values, and run again",
        request=serializers.NewFixSerializer,
        responses={202: serializers.FixSerializer},
    )
    @action(["post"], detail=True)
    def fixes(self, request: Request, id: str) -> Response:
        """The rows become a version of the rule's lookup. Once done, `rerun` is the new run."""
        analysis = RunAnalysis(self.get_object())
        given = serializers.NewFixSerializer.checked(request.data)
        sheet = Worksheet(analysis, analysis.position_of(given.validated_data["rule"]))
        rows = given.validated_data.get("rows") or filled_rows(
            sheet, given.stored_file().source(), given.file_options()
        )
        return Response(serializers.FixSerializer(fix_and_rerun(sheet, rows)).data, 202)

    @extend_schema(summary="Read a fix", responses=serializers.FixSerializer)
    @action(["get"], detail=True, url_path=r"fixes/(?P<fix_id>\w+)")
    def fix(self, request: Request, id: str, fix_id: str) -> Response:
        fix = get_object_or_404(self.get_object().fixes, id=fix_id)
        return Response(serializers.FixSerializer(fix).data)

    @extend_schema(
        summary="List a run's enriched rows",
        parameters=[serializers.RowFilterSerializer],
        responses=serializers.RunRowsSerializer,
    )
    @action(["get"], detail=True)
    def rows(self, request: Request, id: str) -> Response:
        run = self.get_object()
        wanted = serializers.RowFilterSerializer.check(request.query_params)
        only = (
            [missing(RunAnalysis(run).miss_at(wanted["unmatched"]))] if wanted["unmatched"] else []
        )
        if wanted["group"]:
            only.append(in_group(wanted["group"]))
        if wanted["empty_for"]:
            only.append(empty_for(RunAnalysis(run).position_of(wanted["empty_for"]) or 0))
        found = browse(run, wanted["search"], wanted["cursor"], wanted["page_size"], only)
        here = request.build_absolute_uri()
        links = {
            name: cursor and replace_query_param(here, "cursor", cursor)
            for name, cursor in (("next", found.next), ("previous", found.previous))
        }
        page = {"results": found.rows, "stopped_at": found.stopped_at, **links}
        return Response(serializers.RunRowsSerializer(page).data)

    @extend_schema(
        summary="Explain one of a run's rows", responses=serializers.RowExplanationSerializer
    )
    @action(["get"], detail=True, url_path=r"rows/(?P<row>[0-9-]+)/explain")
    def explain(self, request: Request, id: str, row: str) -> HttpResponse:
        """With the rules and versions that the run used."""
        part, line, explanation = explain_row(self.get_object(), row)
        place = {"part": part or None, "line": line}
        body = msgspec.json.encode(msgspec.structs.asdict(explanation) | place)
        return HttpResponse(body, content_type="application/json")

    def _analysis(self, request: Request) -> tuple[RunAnalysis, int | None]:
        analysis = RunAnalysis(self.get_object())
        wanted = serializers.RuleFilterSerializer.check(request.query_params)
        return analysis, analysis.position_of(wanted["rule"])


_STARTED = {202: serializers.RunSerializer}
_FILE: Any = {
    (200, "application/octet-stream"): OpenApiTypes.BINARY,
    302: OpenApiResponse(description="To the file, where files are kept in S3."),
}


class RunViewSet(RunResultsViewSet, RunTotalsViewSet):
    bodiless = ("cancel", "retry")

    @extend_schema(summary="List runs", parameters=[serializers.RunFilterSerializer])
    def list(self, request: Request) -> Response:
        wanted = serializers.RunFilterSerializer.check(request.query_params)
        page = self.paginate_queryset(Run.objects.search(**wanted)) or []
        runs.note_progress(page)
        return self.get_paginated_response(serializers.RunSerializer(page, many=True).data)

    @extend_schema(summary="Run a file", request=serializers.NewRunSerializer, responses=_STARTED)
    def create(self, request: Request) -> Response:
        """Poll the run until it is done. Whoever started it is mailed too.

        For one run over many files, send `file` or `upload` several times, an archive, or an
        `object` that is a manifest or a folder (ending in `/`).
        """
        given = serializers.NewRunSerializer.checked(request.data)
        pipeline = given.validated_data["pipeline"]
        pipeline.refuse_if_paused()
        choices, as_of = given.choices(runs.Choices()), given.validated_data["as_of"]
        return _show(runs.start_run(pipeline, given.stored_file(), choices, as_of=as_of), 202)

    @extend_schema(
        summary="Preview a run",
        request=serializers.RunPreviewRequestSerializer,
        responses=serializers.RunPreviewSerializer,
    )
    @action(["post"], detail=False)
    def preview(self, request: Request) -> Response:
        """Reads and enriches the head of the file, and starts nothing."""
        given = serializers.RunPreviewRequestSerializer.checked(request.data)
        pipeline, part, as_of = (given.validated_data[key] for key in ("pipeline", "part", "as_of"))
        preview = preview_run(pipeline, given.stored_file(), given.file_options(), part, as_of)
        return Response(serializers.RunPreviewSerializer(preview).data)

    @extend_schema(summary="Read a run")
    def retrieve(self, request: Request, id: str) -> Response:
        return _show(self.get_object())

    @extend_schema(summary="Keep a run, or let it expire", request=serializers.KeepSerializer)
    def partial_update(self, request: Request, id: str) -> Response:
        run, given = self.get_object(), serializers.KeepSerializer.check(request.data)
        runs.keep_run(run, given["keep"])
        return _show(run)

    @extend_schema(summary="Delete a run and its result")
    def destroy(self, request: Request, id: str) -> Response:
        runs.delete_run(self.get_object())
        return Response(status=204)

    @extend_schema(summary="Download a run's result", responses=_FILE)
    @action(["get"], detail=True)
    def output(self, request: Request, id: str) -> HttpResponseBase:
        return download_response(result_of(self.get_object()))

    @extend_schema(summary="Download a run's rejected rows", responses=_FILE)
    @action(["get"], detail=True)
    def rejects(self, request: Request, id: str) -> HttpResponseBase:
        """A CSV of `line`, `reason` and `text`, after `part` if the run has several."""
        check_done(run := self.get_object())
        if run.rejects is None:
            return HttpResponse(
                "part," * (len(run.parts) > 1) + "line,reason,text\n", content_type="text/csv"
            )
        return download_response(run.rejects)

    @extend_schema(summary="Download the file that a run was given", responses=_FILE)
    @action(["get"], detail=True)
    def input(self, request: Request, id: str) -> HttpResponseBase:
        return stored_file_response(runs.input_of(self.get_object()))

    @extend_schema(
        summary="Run a run's file again", request=serializers.RerunSerializer, responses=_STARTED
    )
    @action(["post"], detail=True)
    def rerun(self, request: Request, id: str) -> Response:
        """A new run on today's rules and versions. Options that are not given stay as they were."""
        run, given = self.get_object(), serializers.RerunSerializer.checked(request.data)
        return _show(runs.rerun(run, given.choices(runs.Choices.of(run))), 202)

    @extend_schema(summary="Cancel a run", request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, id: str) -> Response:
        """A run that has ended is left as it is."""
        runs.cancel_run(run := self.get_object())
        return _show(run)

    @extend_schema(summary="Retry a failed run", request=None, responses=_STARTED)
    @action(["post"], detail=True)
    def retry(self, request: Request, id: str) -> Response:
        """It carries on with its own rules and versions, as after a full disk."""
        runs.retry_run(run := self.get_object())
        return _show(run, 202)


def _show(run: Run, status: int = 200) -> Response:
    runs.note_progress([run])
    return Response(serializers.RunSerializer(run).data, status)


class ImpactViewSet(TenantViewSet):
    queryset = Impact.objects.all()
    serializer_class = serializers.ImpactSerializer
    bodiless = ("create",)

    @extend_schema(summary="List what a held version would change")
    def list(self, request: Request, lookup_id: str, number: str) -> Response:
        """One replay for each pipeline that has a finished run. The first request starts them."""
        impacts = [impact for _, impact in impacts_of(self._version()) if impact]
        return self.paged(impacts, serializers.ImpactSerializer)

    @extend_schema(summary="Start failed replays again", request=None, responses={202: None})
    def create(self, request: Request, lookup_id: str, number: str) -> Response:
        replay_again(self._version())
        return Response(status=202)

    def _version(self) -> LookupVersion:
        return get_object_or_404(LookupVersion, lookup__removed_at=None, **self.kwargs)


class MatchRateViewSet(TenantViewSet):
    queryset = Pipeline.objects.defer("saved", "served")
    serializer_class = serializers.RuleRatesSerializer
    lookup_field = "id"

    @extend_schema(summary="List the match rates of a pipeline's recent runs")
    def list(self, request: Request, id: str) -> Response:
        return self.paged(match_rates(self.get_object()), serializers.RuleRatesSerializer)


class WatchFilter(filters.FilterSet):  # type: ignore[misc]
    pipeline = filters.CharFilter(help_text="Its id.")


@extend_schema_view(
    list=extend_schema(summary="List watched folders"),
    retrieve=extend_schema(summary="Read a watch"),
)
class WatchViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, TenantViewSet):
    queryset = Watch.objects.all()
    serializer_class = serializers.WatchSerializer
    filterset_class = WatchFilter
    lookup_field = "id"
    bodiless = ("check",)

    @extend_schema(summary="Watch a folder", request=serializers.NewWatchSerializer)
    def create(self, request: Request) -> Response:
        """Each object that arrives there is run once, and its result written to `destination`."""
        given = serializers.NewWatchSerializer.check(request.data)
        watch = add_watch(**{name: value for name, value in given.items() if value is not None})
        return Response(serializers.WatchSerializer(watch).data, 201)

    @extend_schema(
        summary="List a watch's periods or objects",
        responses=serializers.ArrivalSerializer(many=True),
    )
    @action(["get"], detail=True, filter_backends=[])
    def arrivals(self, request: Request, id: str) -> Response:
        """The latest delivery of each, with its state and result."""
        return self.paged(latest_arrivals(self.get_object()), serializers.ArrivalSerializer)

    @extend_schema(summary="Stop watching a folder")
    def destroy(self, request: Request, id: str) -> Response:
        remove_watch(self.get_object())
        return Response(status=204)

    @extend_schema(
        summary="Check a folder now", request=None, responses={202: serializers.WatchSerializer}
    )
    @action(["post"], detail=True)
    def check(self, request: Request, id: str) -> Response:
        queue_check(watch := self.get_object())
        return Response(serializers.WatchSerializer(watch).data, 202)
