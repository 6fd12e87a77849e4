"""The routes of lookups, their versions and exports."""

from typing import Any, cast

from django.db.models import QuerySet
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.parsers import FormParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from enrichment.api import serializers
from enrichment.api.serializers import ExportSerializer, NewExportSerializer
from enrichment.filters import LookupFilter
from enrichment.models import Export, Lookup, LookupVersion, Tag, VersionStatus
from enrichment.services import edits, lookups, templates, versions
from enrichment.services.diffs import diff_of, health_of
from enrichment.services.edits import create_typed_lookup
from enrichment.services.exports import start_export
from enrichment.services.history import prune_versions
from enrichment.services.lookups import find_version, totals
from enrichment.services.previews import preview
from enrichment.services.reviews import set_review, waiting_for_me
from enrichment.services.rows import RowList, TableRow, rows_of
from enrichment.services.versions import (
    activate_version,
    add_version,
    discard_version,
    retry_version,
)
from lookupsite.common.api import ExactJSONParser
from lookupsite.common.pages import text_download
from lookupsite.errors import Conflict, Forbidden
from lookupsite.files.downloads import download_response, stored_file_response
from lookupsite.tenants.api_views import TenantViewSet
from lookupsite.tenants.authentication import role_of
from lookupsite.tenants.models import Role


@extend_schema_view(list=extend_schema(parameters=[serializers.RemovedQuery]))
class LookupViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, TenantViewSet):
    """Named tables, each with its versions."""

    parser_classes = [ExactJSONParser, FormParser, MultiPartParser]
    queryset = Lookup.objects.for_listing()
    serializer_class = serializers.LookupSerializer
    query_keys = ("confirm",)
    roles = {"prune": Role.ADMIN}

    @property
    def filterset_class(self) -> type[LookupFilter] | None:
        return LookupFilter if self.action == "list" else None

    def get_queryset(self) -> QuerySet[Lookup]:
        lookups = Lookup.objects.for_listing()
        removed = self.action == "restore"
        if self.action == "list":
            removed = serializers.RemovedQuery.check(self.request.query_params)["removed"]
        return lookups.removed() if removed else lookups.present()

    @extend_schema(
        request=serializers.NewLookupSerializer, responses={202: serializers.LookupSerializer}
    )
    def create(self, request: Request) -> Response:
        """Make a lookup from `columns` and `rows`, or from a file, which a worker then builds."""
        asked = serializers.NewLookupSerializer.checked(request.data)
        given = asked.validated_data
        texts = {n: given[n] for n in ("description", "tags", "version_description") if n in given}
        if "columns" in given:
            table = given["columns"], given.get("rows", [])
            lookup = create_typed_lookup(given["name"], *table, asked.spec(), **texts)
        else:
            lookup = versions.create_lookup(
                given["name"], asked.stored_file(), asked.spec(), **texts
            )
        return Response(self.get_serializer(lookup).data, 202)

    @extend_schema(request=serializers.LookupChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Rules follow a rename. A new `key`, `duplicates` or `empty_values` makes a version."""
        lookup = self.get_object()
        given = serializers.LookupChangeSerializer.check(request.data)
        review = given.pop("review", None)
        if review not in (None, lookup.review) and role_of(request) < Role.ADMIN:
            raise Forbidden("Only an admin can turn review on or off.", "permission_denied")
        edits.change_lookup(lookup, **given)
        if review not in (None, lookup.review):
            set_review(lookup, review)
        return Response(self.get_serializer(self.get_object()).data)

    @extend_schema(parameters=[serializers.ConfirmQuery])
    def destroy(self, request: Request, pk: str) -> Response:
        """Remove it. If it is in use, the answer is a 409 with `used_by` until you confirm."""
        confirmed = serializers.ConfirmQuery.check(request.query_params)["confirm"]
        lookups.remove_lookup(self.get_object(), confirmed)
        return Response(status=204)

    @extend_schema(request=serializers.RestoreSerializer)
    @action(detail=True, methods=["post"])
    def restore(self, request: Request, pk: str) -> Response:
        """Bring a removed lookup back. Pipelines that its removal paused go on."""
        given = serializers.RestoreSerializer.check(request.data)
        lookup = lookups.restore_lookup(self.get_object(), **given)
        return Response(self.get_serializer(lookup).data)

    @extend_schema(request=serializers.PruneSerializer, responses=serializers.PruningSerializer)
    @action(detail=True, methods=["post"])
    def prune(self, request: Request, pk: str) -> Response:
        """Delete old versions for good, except those that something pins. It takes an admin."""
        lookup = self.get_object()
        pruning = prune_versions(lookup, **serializers.PruneSerializer.check(request.data))
        return Response(serializers.PruningSerializer(pruning).data)

    @extend_schema(responses=serializers.UseSerializer(many=True))
    @action(detail=True)
    def used_by(self, request: Request, pk: str) -> Response:
        """The rules that use it."""
        return self.paged(lookups.uses_of(self.get_object()), serializers.UseSerializer)

    @extend_schema(
        request=serializers.EditSerializer, responses={202: serializers.VersionSerializer}
    )
    @action(detail=True, methods=["post"])
    def edits(self, request: Request, pk: str) -> Response:
        """Change rows and columns, as one new version. Others' newer changes are kept."""
        lookup = self.get_object()
        asked = serializers.EditSerializer.checked(request.data)
        given = asked.validated_data
        description = given.get("description", "")
        version = edits.save_edits(
            lookup, asked.changeset(), description, given["hold"], given.get("replaces")
        )
        return Response(serializers.VersionSerializer(version).data, 202)

    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR})
    @action(detail=False)
    def template(self, request: Request) -> HttpResponse:
        """The empty template."""
        return text_download(templates.EMPTY_TEMPLATE, "lookup-template.csv")

    @extend_schema(
        request=serializers.TemplateSerializer, responses={202: serializers.LookupsSerializer}
    )
    @template.mapping.post
    def upload_template(self, request: Request) -> Response:
        """Make or update one lookup for each Lookup Type in a file."""
        asked = serializers.TemplateSerializer.checked(request.data)
        given = asked.validated_data
        said = {
            name: given[name] for name in ("default_type", "mapping", "custom") if name in given
        }
        choices = templates.TemplateChoices(asked.spec(), **said)
        lookups = templates.upload_template(asked.stored_file(), choices)
        return Response(serializers.LookupsSerializer({"lookups": lookups}).data, 202)

    @extend_schema(
        request=serializers.PreviewRequestSerializer, responses=serializers.PreviewSerializer
    )
    @action(detail=False, methods=["post"])
    def preview(self, request: Request) -> Response:
        """How the head of a file reads. Nothing is made."""
        asked = serializers.PreviewRequestSerializer.checked(request.data)
        given = asked.validated_data
        id = given.get("lookup")
        base = get_object_or_404(self.get_queryset(), id=id).active if id else None
        found = preview(asked.stored_file().sources(), asked.spec(), base)
        return Response(serializers.PreviewSerializer(found).data)

    @extend_schema(responses=serializers.TotalsSerializer)
    @action(detail=False)
    def totals(self, request: Request) -> Response:
        """The tenant's lookups added up, and the records enriched on each of the last 30 days."""
        return Response(serializers.TotalsSerializer(totals()).data)


class ReviewViewSet(TenantViewSet):
    queryset = LookupVersion.objects.all()
    serializer_class = serializers.ReviewSerializer

    def list(self, request: Request) -> Response:
        """The held versions that you can approve, the oldest first."""
        return self.paged(waiting_for_me())


class TagViewSet(mixins.ListModelMixin, TenantViewSet):
    """The tags of lookups and pipelines."""

    queryset = Tag.objects.all()
    serializer_class = serializers.TagSerializer
    filterset_fields = ["name"]


_PAGING = [OpenApiParameter("page", int), OpenApiParameter("page_size", int)]
_PENDING = {202: serializers.PendingSerializer}


@extend_schema(parameters=[OpenApiParameter("lookup_id", str, "path")])
class VersionViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, TenantViewSet):
    """The states of one lookup, numbered from 1."""

    queryset = LookupVersion.objects.all()
    serializer_class = serializers.VersionSerializer
    lookup_field = "number"
    lookup_value_regex = "[0-9]{1,9}"
    filterset_fields = ["status"]

    def get_lookup(self) -> Lookup:
        return get_object_or_404(Lookup.objects.present(), id=self.kwargs["lookup_id"])

    def get_queryset(self) -> QuerySet[LookupVersion]:
        versions = self.get_lookup().versions.select_related("parent", "file")
        return versions.defer("spec_data", "parent__spec_data")

    @extend_schema(
        request=serializers.NewVersionSerializer, responses={202: serializers.VersionSerializer}
    )
    def create(self, request: Request, **_: str) -> Response:
        """Add a version from a file. It becomes active once it is built, unless it is held."""
        lookup = self.get_lookup()
        asked = serializers.NewVersionSerializer.checked(request.data)
        given = asked.validated_data
        description = given.get("description", "")
        return self._answer(add_version(lookup, asked.stored_file(), asked.spec(), description))

    def destroy(self, request: Request, **_: str) -> Response:
        """Discard a held or a failed version."""
        discard_version(self.get_object())
        return Response(status=204)

    @extend_schema(
        request=serializers.DecisionSerializer,
        responses=dict.fromkeys((200, 202), serializers.VersionSerializer),
    )
    @action(detail=True, methods=["post"])
    def activate(self, request: Request, **_: str) -> Response:
        """Make a previous or a held version active. A large one is `activating` for a while.

        Under review its authors get a 403, and a previous version gives a new one, which is held.
        """
        version = activate_version(
            self.get_object(), **serializers.DecisionSerializer.check(request.data)
        )
        return self._answer(version, 200 if version.status == VersionStatus.ACTIVE else 202)

    @extend_schema(request=serializers.DecisionSerializer, responses={204: None})
    @action(detail=True, methods=["post"])
    def reject(self, request: Request, **_: str) -> Response:
        """Turn a held version down: discard it, and mail its author the comment."""
        discard_version(self.get_object(), **serializers.DecisionSerializer.check(request.data))
        return Response(status=204)

    @extend_schema(
        request=serializers.RetrySerializer, responses={202: serializers.VersionSerializer}
    )
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, **_: str) -> Response:
        """Make another version from a failed one's file, with no second upload."""
        failed = self.get_object()
        asked = serializers.RetrySerializer.checked(request.data)
        given = asked.validated_data
        return self._answer(retry_version(failed, asked.spec(), given["overwrite"]))

    @extend_schema(
        parameters=[serializers.SearchQuery, *_PAGING], responses=serializers.RowsSerializer
    )
    @action(detail=True)
    def rows(self, request: Request, **_: str) -> Response:
        """Its rows, in order."""
        query = serializers.SearchQuery.check(request.query_params)
        return self._page_of_rows(rows_of(self.get_object(), **query))

    @extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY, 302: None})
    @action(detail=True)
    def original(self, request: Request, **_: str) -> HttpResponseBase:
        """The file that it was made from, or a redirect to it."""
        if (file := self.get_object().file) is None:
            raise Http404
        return stored_file_response(file)

    @extend_schema(
        parameters=[serializers.DiffQuery, *_PAGING],
        responses={200: serializers.DiffSerializer, **_PENDING},
    )
    @action(detail=True)
    def diff(self, request: Request, **_: str) -> Response:
        """The rows that were changed, added and removed since another version."""
        version, query = self.get_object(), serializers.DiffQuery.check(request.query_params)
        number = query.get("against")
        against = find_version(version.lookup, number, held=True) if number else version.parent
        if (diff := diff_of(version, against, query.get("change", ""))) is None:
            return _pending()
        response = self.paged(diff, serializers.DifferenceSerializer)
        response.data = {"against": against and against.number, **diff.counts, **response.data}
        return response

    @extend_schema(responses={200: serializers.FindingSerializer(many=True), **_PENDING})
    @action(detail=True, filter_backends=[])
    def health(self, request: Request, **_: str) -> Response:
        """What in it will surprise a rule."""
        if (findings := health_of(self.get_object())) is None:
            return _pending()
        return self.paged(findings, serializers.FindingSerializer)

    @extend_schema(
        operation_id="lookups_versions_health_rows",
        parameters=[OpenApiParameter("finding", str, "path"), *_PAGING],
        responses={200: serializers.RowsSerializer, **_PENDING},
    )
    @action(detail=True, url_path="health/(?P<finding>[a-z0-9-]+)")
    def finding(self, request: Request, finding: str, **_: str) -> Response:
        """The rows of one finding."""
        if (findings := health_of(self.get_object())) is None:
            return _pending()
        if (found := next((each for each in findings if each.id == finding), None)) is None:
            raise Http404
        return self._page_of_rows(found.rows)

    def _answer(self, version: LookupVersion, status: int = 202) -> Response:
        return Response(self.get_serializer(version).data, status)

    def _page_of_rows(self, rows: RowList) -> Response:
        page: list[TableRow] = self.paginate_queryset(cast(Any, rows)) or []
        response = self.get_paginated_response([row.cells for row in page])
        response.data["ids"] = [row.id for row in page]
        return response


def _pending() -> Response:
    return Response({"status": "processing"}, 202, headers={"Retry-After": "2"})


class ExportViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, TenantViewSet):
    """Versions written as CSV files."""

    queryset = Export.objects.select_related("version").defer("version__spec_data")
    serializer_class = ExportSerializer
    filterset_fields = ["status"]
    roles = {"create": Role.VIEWER}

    @extend_schema(request=NewExportSerializer, responses={202: ExportSerializer})
    def create(self, request: Request) -> Response:
        """Have a worker write the file, and mail a link to it."""
        given = NewExportSerializer.check(request.data)
        lookup = get_object_or_404(Lookup.objects.present(), id=given.pop("lookup"))
        export = start_export(lookup, given.pop("version", None), **given)
        return Response(self.get_serializer(export).data, 202)

    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.BINARY, 302: None})
    @action(detail=True)
    def file(self, request: Request, pk: str) -> HttpResponseBase:
        """The CSV, or a redirect to it."""
        export = self.get_object()
        if export.download is None:
            fix = export.error or "Ask again once it is done."
            raise Conflict(f"The export has no file: its status is {export.status}. {fix}")
        return download_response(export.download)
