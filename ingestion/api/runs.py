from typing import Any

from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from ingestion.actions.ending import cancel_run, delete_run, retry_run
from ingestion.actions.starting import Choices, input_of, rerun, start_run
from ingestion.api.inputs import NewRunSerializer, RerunSerializer, RunFilterSerializer
from ingestion.api.insight import InsightViewSet
from ingestion.api.outputs import RunPreviewSerializer, RunSerializer
from ingestion.finding import note_progress, search_runs
from ingestion.insight.findings import check_done, result_of
from ingestion.insight.previewing import preview_run
from ingestion.models import Run
from lookupsite.files.downloads import download_response, stored_file_response

_STARTED = {202: RunSerializer}
_FILE: Any = {
    (200, "application/octet-stream"): OpenApiTypes.BINARY,
    302: OpenApiResponse(description="To the file, where files are kept in S3."),
}


class RunViewSet(InsightViewSet):
    bodiless = ("cancel", "retry")

    @extend_schema(summary="List runs", parameters=[RunFilterSerializer])
    def list(self, request: Request) -> Response:
        wanted = RunFilterSerializer.check(request.query_params)
        page = self.paginate_queryset(search_runs(**wanted)) or []
        note_progress(page)
        return self.get_paginated_response(RunSerializer(page, many=True).data)

    @extend_schema(summary="Run a file", request=NewRunSerializer, responses=_STARTED)
    def create(self, request: Request) -> Response:
        """Poll the run until it is done. Whoever started it is mailed too."""
        given = NewRunSerializer.checked(request.data)
        pipeline = given.validated_data["pipeline"]
        pipeline.refuse_if_paused()
        return _show(start_run(pipeline, given.stored_file(), given.choices(Choices())), 202)

    @extend_schema(
        summary="Preview a run", request=NewRunSerializer, responses=RunPreviewSerializer
    )
    @action(["post"], detail=False)
    def preview(self, request: Request) -> Response:
        """Reads and enriches the head of the file, and starts nothing."""
        given = NewRunSerializer.checked(request.data)
        pipeline = given.validated_data["pipeline"]
        preview = preview_run(pipeline, given.stored_file(), given.file_options())
        return Response(RunPreviewSerializer(preview).data)

    @extend_schema(summary="Read a run")
    def retrieve(self, request: Request, id: str) -> Response:
        return _show(self.get_object())

    @extend_schema(summary="Delete a run and its result")
    def destroy(self, request: Request, id: str) -> Response:
        delete_run(self.get_object())
        return Response(status=204)

    @extend_schema(summary="Download a run's result", responses=_FILE)
    @action(["get"], detail=True)
    def output(self, request: Request, id: str) -> HttpResponseBase:
        return download_response(result_of(self.get_object()))

    @extend_schema(summary="Download a run's rejected rows", responses=_FILE)
    @action(["get"], detail=True)
    def rejects(self, request: Request, id: str) -> HttpResponseBase:
        """A CSV of `line`, `reason` and `text`. With no rejects it is only that header."""
        check_done(run := self.get_object())
        if run.rejects is None:
            return HttpResponse("line,reason,text\n", content_type="text/csv")
        return download_response(run.rejects)

    @extend_schema(summary="Download the file that a run was given", responses=_FILE)
    @action(["get"], detail=True)
    def input(self, request: Request, id: str) -> HttpResponseBase:
        return stored_file_response(input_of(self.get_object()))

    @extend_schema(summary="Run a run's file again", request=RerunSerializer, responses=_STARTED)
    @action(["post"], detail=True)
    def rerun(self, request: Request, id: str) -> Response:
        """A new run on today's rules and versions. Options that are not given stay as they were."""
        run, given = self.get_object(), RerunSerializer.checked(request.data)
        return _show(rerun(run, given.choices(Choices.of(run))), 202)

    @extend_schema(summary="Cancel a run", request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, id: str) -> Response:
        """A run that has ended is left as it is."""
        cancel_run(run := self.get_object())
        return _show(run)

    @extend_schema(summary="Retry a failed run", request=None, responses=_STARTED)
    @action(["post"], detail=True)
    def retry(self, request: Request, id: str) -> Response:
        """It carries on with its own rules and versions, as after a full disk."""
        retry_run(run := self.get_object())
        return _show(run, 202)


def _show(run: Run, status: int = 200) -> Response:
    note_progress([run])
    return Response(RunSerializer(run).data, status)
