"""The routes of a pipeline's history."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from lookupsite.engine.documents.document import to_data
from lookupsite.tenants.api_views import TenantViewSet
from rules.api.serializers import DocumentSerializer, PipelineSerializer
from rules.models import Pipeline, Revision
from rules.services.pipelines import restore_revision


class KeyChangeSerializer(serializers.Serializer[Any]):
    key = serializers.CharField()
    before = serializers.CharField(allow_blank=True, help_text="As YAML. Empty if it was not set.")
    after = serializers.CharField(allow_blank=True)


class RevisionChangeSerializer(serializers.Serializer[Any]):
    action = serializers.CharField(
        help_text="added, changed, deleted, moved, switched on or switched off."
    )
    rule = serializers.CharField(allow_null=True, help_text="Null for the pipeline's settings.")
    keys = KeyChangeSerializer(many=True)


class RevisionSerializer(serializers.ModelSerializer[Revision]):
    author = serializers.CharField(allow_blank=True, help_text="Empty if it was not recorded.")
    changes = RevisionChangeSerializer(many=True)
    document = serializers.SerializerMethodField()

    class Meta:
        model = Revision
        fields = ["number", "author", "created_at", "summary", "changes", "document"]

    @extend_schema_field(DocumentSerializer)
    def get_document(self, revision: Revision) -> dict[str, Any]:
        return to_data(revision.document)


@extend_schema(parameters=[OpenApiParameter("pipeline_id", str, "path")])
class RevisionViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, TenantViewSet):
    """The saves of one pipeline, numbered from 1 and listed newest first."""

    queryset = Revision.objects.all()
    serializer_class = RevisionSerializer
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
        return Response(PipelineSerializer(restore_revision(revision.pipeline, revision)).data)
