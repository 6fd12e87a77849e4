"""The routes of pipelines, and of their history."""

import hashlib
from typing import Any

import msgspec
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.cache import get_conditional_response
from drf_spectacular.utils import (
    OpenApiParameter,
    OpenApiResponse,
    extend_schema,
)
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from lookupsite.engine.documents.document import to_data
from lookupsite.engine.documents.yaml import MAX_BYTES, load_text, plain_document
from lookupsite.errors import Missing, Refusal
from lookupsite.files.api.serializers import FileInputSerializer
from lookupsite.tenants.api_views import TenantViewSet
from rules.api import serializers
from rules.api.events import EVENTS, events_in, read_body
from rules.api.serializers import (
    JSON,
    YAML,
    DocumentSerializer,
    PipelineFilterSerializer,
    PipelineSerializer,
    PipelineUsageSerializer,
    RulePreviewSerializer,
    RuleToPreviewSerializer,
    SampleSerializer,
)
from rules.models import Pipeline, Revision, Sample
from rules.services.pipelines import (
    apply_pipeline,
    change_pipeline,
    delete_pipeline,
    pause_pipeline,
    restore_revision,
    resume_pipeline,
    save_pipeline,
)
from rules.services.previews import preview_rule
from rules.services.samples import (
    delete_sample,
    give_sample,
    records_in_events,
    records_in_file,
    sample_of,
)
from rules.services.usage import RECENT_DAYS, recent_records, rule_usage
from rules.services.validation import read_rule
from rules.views.shortcuts import yaml_download


def read_data(request: Request) -> Any:
    return load_text(read_body(request, MAX_BYTES))


_DOCUMENT = {JSON: DocumentSerializer, YAML: DocumentSerializer}


class PipelineViewSet(TenantViewSet):
    queryset = Pipeline.objects.defer("served")
    serializer_class = PipelineSerializer
    lookup_field = "id"
    bodiless = ("pause", "resume", "destroy", "forget")

    @extend_schema(summary="List pipelines", parameters=[PipelineFilterSerializer])
    def list(self, request: Request) -> Response:
        wanted = PipelineFilterSerializer.check(request.query_params)
        return self.paged(Pipeline.objects.defer("served").search(**wanted))

    @extend_schema(summary="Create a pipeline", request=_DOCUMENT, examples=serializers.DOCUMENT)
    def create(self, request: Request) -> Response:
        return _show(save_pipeline(read_data(request)), 201)

    @extend_schema(summary="Read a pipeline")
    def retrieve(self, request: Request, id: str) -> Response:
        return _show(self.get_object())

    @extend_schema(
        summary="Replace a pipeline's document", request=_DOCUMENT, examples=serializers.DOCUMENT
    )
    def update(self, request: Request, id: str) -> Response:
        """What `GET` gives can be sent back: `id`, `paused` and the like are passed over."""
        pipeline = self.get_object()
        return _show(save_pipeline(read_data(request), pipeline))

    @extend_schema(
        summary="Replace some keys of a pipeline's document",
        request=_DOCUMENT,
        examples=serializers.SOME_KEYS,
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
        examples=serializers.DOCUMENT,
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

    @extend_schema(
        summary="Read what a run would use now",
        parameters=[serializers.SnapshotQuerySerializer],
        responses={200: serializers.SnapshotSerializer, 304: None},
    )
    @action(["get"], detail=False)
    def snapshot(self, request: Request) -> HttpResponseBase:
        """The document and the versions of one moment. Its `ETag` changes when either does."""
        name = serializers.SnapshotQuerySerializer.check(request.query_params)["pipeline"]
        try:
            pipeline = Pipeline.objects.defer("served").find(name)
        except Refusal as refusal:
            raise Missing(refusal.message, refusal.code) from None
        pipeline.refuse_if_paused()
        etag = f'"{hashlib.sha256(pipeline.saved.encode()).hexdigest()[:32]}"'
        response = get_conditional_response(request._request, etag) or Response(
            serializers.SnapshotSerializer(pipeline.snapshot).data
        )
        response["ETag"], response["Cache-Control"] = etag, "private, no-cache"
        return response

    @extend_schema(summary="Count a pipeline's recent records", responses=PipelineUsageSerializer)
    @action(["get"], detail=True)
    def usage(self, request: Request, id: str) -> Response:
        rules, records = rule_usage(self.get_object()), recent_records([id])[id]
        usage = {"days": RECENT_DAYS, "records": records, "rules": rules}
        return Response(PipelineUsageSerializer(usage).data)

    @extend_schema(
        summary="Preview a rule",
        request={JSON: RuleToPreviewSerializer},
        responses=RulePreviewSerializer,
        examples=serializers.RULE_TO_PREVIEW,
    )
    @action(["post"], detail=True)
    def preview(self, request: Request, id: str) -> Response:
        """Tries a rule on the sample records, saves nothing, and offers options that match more."""
        pipeline, body = self.get_object(), RuleToPreviewSerializer.check(read_data(request))
        rule, position = read_rule(body["rule"]), body.get("position")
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
            records = records_in_events(*events_in(request))
        give_sample(pipeline, records)
        return Response(SampleSerializer(sample_of(pipeline)).data)

    @extend_schema(summary="Delete a pipeline's sample records and known fields")
    @sample.mapping.delete
    def forget(self, request: Request, id: str) -> Response:
        delete_sample(self.get_object())
        return Response(status=204)


def _show(pipeline: Pipeline, status: int = 200) -> Response:
    return Response(PipelineSerializer(pipeline).data, status)


@extend_schema(parameters=[OpenApiParameter("pipeline_id", str, "path")])
class RevisionViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, TenantViewSet):
    """The saves of one pipeline, numbered from 1 and listed newest first."""

    queryset = Revision.objects.all()
    serializer_class = serializers.RevisionSerializer
    lookup_field = "number"
    lookup_value_regex = "[0-9]{1,9}"
    bodiless = ("restore",)

    def get_queryset(self) -> QuerySet[Revision]:
        return get_object_or_404(Pipeline, id=self.kwargs["pipeline_id"]).revisions.all()

    @extend_schema(request=None, responses=PipelineSerializer)
    @action(["post"], detail=True)
    def restore(self, request: Request, **_: str) -> Response:
        """Save its document again, as a new revision."""
        revision = self.get_object()
        return _show(restore_revision(revision.pipeline, revision))
