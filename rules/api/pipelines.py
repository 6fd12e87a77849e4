import msgspec
from django.conf import settings
from django.http import HttpResponse
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from lookupsite.api.views import TenantViewSet
from lookupsite.files.api.serializers import FileInputSerializer
from rules.actions.deleting import delete_pipeline
from rules.actions.importing import apply_pipeline
from rules.actions.pausing import pause_pipeline, resume_pipeline
from rules.actions.sampling import delete_sample, give_sample
from rules.actions.saving import change_pipeline, save_pipeline
from rules.api import examples
from rules.api.bodies import JSON, YAML, is_json_lines, read_body, read_data
from rules.api.events import EVENTS
from rules.api.serializers import (
    DocumentSerializer,
    PipelineFilterSerializer,
    PipelineSerializer,
    PipelineUsageSerializer,
    RulePreviewSerializer,
    SampleSerializer,
    TrialSerializer,
)
from rules.checking import read_rule
from rules.documents import plain_document
from rules.engine.document import to_data
from rules.exporting import yaml_download
from rules.finding import search_pipelines
from rules.models import Pipeline, Sample
from rules.previewing import preview_rule
from rules.samples import records_in_events, records_in_file, sample_of
from rules.usage import RECENT_DAYS, recent_records

_DOCUMENT = {JSON: DocumentSerializer, YAML: DocumentSerializer}


class PipelineViewSet(TenantViewSet):
    queryset = Pipeline.objects.defer("served")
    serializer_class = PipelineSerializer
    lookup_field = "id"
    bodiless = ("pause", "resume", "destroy", "forget")

    @extend_schema(summary="List pipelines", parameters=[PipelineFilterSerializer])
    def list(self, request: Request) -> Response:
        wanted = PipelineFilterSerializer.check(request.query_params)
        page = self.paginate_queryset(search_pipelines(self.get_queryset(), **wanted))
        return self.get_paginated_response(self.get_serializer(page, many=True).data)

    @extend_schema(summary="Create a pipeline", request=_DOCUMENT, examples=examples.DOCUMENT)
    def create(self, request: Request) -> Response:
        return _show(save_pipeline(read_data(request)), 201)

    @extend_schema(summary="Read a pipeline")
    def retrieve(self, request: Request, id: str) -> Response:
        return _show(self.get_object())

    @extend_schema(
        summary="Replace a pipeline's document", request=_DOCUMENT, examples=examples.DOCUMENT
    )
    def update(self, request: Request, id: str) -> Response:
        """What `GET` gives can be sent back: `id`, `paused` and the like are passed over."""
        pipeline = self.get_object()
        return _show(save_pipeline(read_data(request), pipeline))

    @extend_schema(
        summary="Replace some keys of a pipeline's document",
        request=_DOCUMENT,
        examples=examples.SOME_KEYS,
    )
    def partial_update(self, request: Request, id: str) -> Response:
        pipeline, given = self.get_object(), plain_document(read_data(request))
        return _show(change_pipeline(pipeline, lambda now: to_data(now.document) | given))

    @extend_schema(summary="Delete a pipeline")
    def destroy(self, request: Request, id: str) -> Response:
        """Its runs and their results stay."""
        delete_pipeline(self.get_object())
        return Response(status=204)

    @extend_schema(summary="Pause a pipeline", request=None)
    @action(["post"], detail=True)
    def pause(self, request: Request, id: str) -> Response:
        """It then refuses events and new runs with a 409."""
        pause_pipeline(pipeline := self.get_object())
        return _show(pipeline)

    @extend_schema(summary="Resume a pipeline", request=None)
    @action(["post"], detail=True)
    def resume(self, request: Request, id: str) -> Response:
        resume_pipeline(pipeline := self.get_object())
        return _show(pipeline)

    @extend_schema(
        summary="Import a pipeline",
        request=_DOCUMENT,
        examples=examples.DOCUMENT,
        responses={200: PipelineSerializer, 201: PipelineSerializer},
    )
    @action(["post"], detail=False, url_path="import", url_name="import")
    def apply(self, request: Request) -> Response:
        """Updates the pipeline that has the document's name, or creates it."""
        pipeline, created = apply_pipeline(read_data(request))
        return _show(pipeline, 201 if created else 200)

    @extend_schema(
        summary="Export a pipeline as YAML",
        responses={(200, YAML): OpenApiResponse(DocumentSerializer, "The document.")},
    )
    @action(["get"], detail=True)
    def export(self, request: Request, id: str) -> HttpResponse:
        return yaml_download(self.get_object())

    @extend_schema(summary="Count a pipeline's recent records", responses=PipelineUsageSerializer)
    @action(["get"], detail=True)
    def usage(self, request: Request, id: str) -> Response:
        return Response(
            {"days": RECENT_DAYS, "records": recent_records([self.get_object().id])[id]}
        )

    @extend_schema(
        summary="Preview a rule",
        request={JSON: TrialSerializer},
        responses=RulePreviewSerializer,
        examples=examples.TRIAL,
    )
    @action(["post"], detail=True)
    def preview(self, request: Request, id: str) -> Response:
        """Tries a rule on the sample records, saves nothing, and offers options that match more."""
        pipeline, trial = self.get_object(), TrialSerializer.check(read_data(request))
        rule, position = read_rule(trial["rule"]), trial.get("position")
        return Response(msgspec.to_builtins(preview_rule(pipeline, rule, position)))

    @extend_schema(summary="List the fields that a pipeline knows", responses=SampleSerializer)
    @action(["get"], detail=True)
    def sample(self, request: Request, id: str) -> Response:
        return Response(SampleSerializer(sample_of(self.get_object()) or Sample()).data)

    @extend_schema(
        summary="Give a pipeline a sample",
        request={"multipart/form-data": FileInputSerializer, JSON: EVENTS},
        responses=SampleSerializer,
    )
    @sample.mapping.post
    def learn(self, request: Request, id: str) -> Response:
        """From the head of a file, or from events in the body."""
        pipeline = self.get_object()
        if request.content_type.startswith("multipart/"):
            given = FileInputSerializer.checked(request.data)
            records = records_in_file(
                given.stored_file().source(), given.file_options(), pipeline.document
            )
        else:
            body = read_body(request, settings.MAX_EVENTS_BYTES)
            records = records_in_events(body, is_json_lines(request))
        give_sample(pipeline, records)
        return Response(SampleSerializer(sample_of(pipeline)).data)

    @extend_schema(summary="Delete a pipeline's sample records and known fields")
    @sample.mapping.delete
    def forget(self, request: Request, id: str) -> Response:
        delete_sample(self.get_object())
        return Response(status=204)


def _show(pipeline: Pipeline, status: int = 200) -> Response:
    return Response(PipelineSerializer(pipeline).data, status)
