from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from enrichment.actions import creating, editing, removing, scheduling, templates
from enrichment.api import inputs, outputs
from enrichment.filters import LookupFilter
from enrichment.models import Lookup, Refresh, Tag
from enrichment.overview import totals
from enrichment.previews import preview
from lookupsite.api.views import TenantViewSet


@extend_schema_view(list=extend_schema(parameters=[inputs.RemovedQuery]))
class LookupViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, TenantViewSet):
    """Named tables, each with its versions."""

    queryset = Lookup.objects.for_listing()
    serializer_class = outputs.LookupSerializer
    query_keys = ("confirm",)

    @property
    def filterset_class(self) -> type[LookupFilter] | None:
        return LookupFilter if self.action == "list" else None

    def get_queryset(self) -> QuerySet[Lookup]:
        lookups = Lookup.objects.for_listing()
        removed = self.action == "restore"
        if self.action == "list":
            removed = inputs.RemovedQuery.check(self.request.query_params)["removed"]
        return lookups.removed() if removed else lookups.present()

    @extend_schema(request=inputs.NewLookupSerializer, responses={202: outputs.LookupSerializer})
    def create(self, request: Request) -> Response:
        """Make a lookup from a file. Its version 1 is `processing` until a worker has built it."""
        asked = inputs.NewLookupSerializer.checked(request.data)
        given = asked.validated_data
        texts = {n: given[n] for n in ("description", "tags", "version_description") if n in given}
        lookup = creating.create_lookup(given["name"], asked.stored_file(), asked.recipe(), **texts)
        return Response(self.get_serializer(lookup).data, 202)

    @extend_schema(request=inputs.LookupChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Rules follow a rename. A new `key`, `duplicates` or `empty_values` makes a version."""
        lookup = self.get_object()
        given = inputs.LookupChangeSerializer.check(request.data)
        editing.change_lookup(lookup, **given)
        return Response(self.get_serializer(self.get_object()).data)

    @extend_schema(parameters=[inputs.ConfirmQuery])
    def destroy(self, request: Request, pk: str) -> Response:
        """Remove it. If it is in use, the answer is a 409 with `used_by` until you confirm."""
        confirmed = inputs.ConfirmQuery.check(request.query_params)["confirm"]
        removing.remove_lookup(self.get_object(), confirmed)
        return Response(status=204)

    @extend_schema(request=inputs.RestoreSerializer)
    @action(detail=True, methods=["post"])
    def restore(self, request: Request, pk: str) -> Response:
        """Bring a removed lookup back. Pipelines that its removal paused go on."""
        given = inputs.RestoreSerializer.check(request.data)
        lookup = removing.restore_lookup(self.get_object(), **given)
        return Response(self.get_serializer(lookup).data)

    @extend_schema(responses=outputs.UseSerializer(many=True))
    @action(detail=True)
    def used_by(self, request: Request, pk: str) -> Response:
        """The rules that use it."""
        page = self.paginate_queryset(removing.uses_of(self.get_object()))
        return self.get_paginated_response(outputs.UseSerializer(page, many=True).data)

    @extend_schema(request=inputs.EditSerializer, responses={202: outputs.VersionSerializer})
    @action(detail=True, methods=["post"])
    def edits(self, request: Request, pk: str) -> Response:
        """Add, update and delete rows, as one new version. Others' newer changes are kept."""
        lookup = self.get_object()
        asked = inputs.EditSerializer.checked(request.data)
        given = asked.validated_data
        description = given.get("description", "")
        version = editing.save_edits(lookup, asked.changeset(), description, given["hold"])
        return Response(outputs.VersionSerializer(version).data, 202)

    @extend_schema(responses=outputs.RefreshSerializer)
    @action(detail=True)
    def refresh(self, request: Request, pk: str) -> Response:
        """The bucket object that it is refreshed from."""
        refresh = get_object_or_404(Refresh.objects, lookup=self.get_object())
        return Response(outputs.RefreshSerializer(refresh).data)

    @extend_schema(request=inputs.RefreshRequestSerializer, responses=outputs.RefreshSerializer)
    @refresh.mapping.put
    def schedule_refresh(self, request: Request, pk: str) -> Response:
        """Make a version whenever an object changes. One that drops over half the rows is held."""
        lookup = self.get_object()
        asked = inputs.RefreshRequestSerializer.checked(request.data)
        given = asked.validated_data
        made = scheduling.schedule_refresh(
            lookup, given["address"], given["minutes"], asked.recipe()
        )
        return Response(outputs.RefreshSerializer(made).data)

    @extend_schema(responses={204: None})
    @refresh.mapping.delete
    def stop_refresh(self, request: Request, pk: str) -> Response:
        """Stop refreshing it."""
        scheduling.stop_refresh(self.get_object())
        return Response(status=204)

    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR})
    @action(detail=False)
    def template(self, request: Request) -> HttpResponse:
        """The empty template."""
        return templates.empty_template()

    @extend_schema(request=inputs.TemplateSerializer, responses={202: outputs.LookupsSerializer})
    @template.mapping.post
    def upload_template(self, request: Request) -> Response:
        """Make or update one lookup for each Lookup Type in a file."""
        asked = inputs.TemplateSerializer.checked(request.data)
        given = asked.validated_data
        said = {
            name: given[name] for name in ("default_type", "mapping", "custom") if name in given
        }
        choices = templates.TemplateChoices(asked.recipe(), **said)
        lookups = templates.upload_template(asked.stored_file(), choices)
        return Response(outputs.LookupsSerializer({"lookups": lookups}).data, 202)

    @extend_schema(request=inputs.PreviewRequestSerializer, responses=outputs.PreviewSerializer)
    @action(detail=False, methods=["post"])
    def preview(self, request: Request) -> Response:
        """How the head of a file reads. Nothing is made."""
        asked = inputs.PreviewRequestSerializer.checked(request.data)
        given = asked.validated_data
        id = given.get("lookup")
        base = get_object_or_404(self.get_queryset(), id=id).active if id else None
        found = preview(asked.stored_file().source(), asked.recipe(), base)
        return Response(outputs.PreviewSerializer(found).data)

    @extend_schema(responses=outputs.TotalsSerializer)
    @action(detail=False)
    def totals(self, request: Request) -> Response:
        """The tenant's lookups added up, and the records enriched on each of the last 30 days."""
        return Response(outputs.TotalsSerializer(totals()).data)


class TagViewSet(mixins.ListModelMixin, TenantViewSet):
    """The tags of lookups and pipelines."""

    queryset = Tag.objects.all()
    serializer_class = outputs.TagSerializer
    filterset_fields = ["name"]
