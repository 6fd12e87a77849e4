from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from enrichment.actions.activating import activate_version, discard_version
from enrichment.actions.creating import add_version, retry_version
from enrichment.api import inputs, outputs
from enrichment.browsing import RowList, rows_of
from enrichment.finding import find_version
from enrichment.models import Lookup, LookupVersion
from enrichment.studies import diff_of, health_of
from lookupsite.api.views import TenantViewSet
from lookupsite.files.downloads import stored_file_response

_PAGING = [OpenApiParameter("page", int), OpenApiParameter("page_size", int)]
_PENDING = {202: outputs.PendingSerializer}


@extend_schema(parameters=[OpenApiParameter("lookup_id", str, "path")])
class VersionViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, TenantViewSet):
    """The states of one lookup, numbered from 1."""

    queryset = LookupVersion.objects.all()
    serializer_class = outputs.VersionSerializer
    lookup_field = "number"
    lookup_value_regex = "[0-9]{1,9}"
    filterset_fields = ["status"]
    bodiless = ("activate",)

    def get_lookup(self) -> Lookup:
        return get_object_or_404(Lookup.objects.present(), id=self.kwargs["lookup_id"])

    def get_queryset(self) -> QuerySet[LookupVersion]:
        if getattr(self, "swagger_fake_view", False):
            return LookupVersion.objects.none()
        versions = self.get_lookup().versions.select_related("parent", "file")
        return versions.defer("recipe_data", "parent__recipe_data")

    @extend_schema(request=inputs.NewVersionSerializer, responses={202: outputs.VersionSerializer})
    def create(self, request: Request, **_: str) -> Response:
        """Add a version from a file. It becomes active once it is built, unless it is held."""
        lookup = self.get_lookup()
        asked = inputs.NewVersionSerializer.checked(request.data)
        given = asked.validated_data
        description = given.get("description", "")
        return self._answer(add_version(lookup, asked.stored_file(), asked.recipe(), description))

    def destroy(self, request: Request, **_: str) -> Response:
        """Discard a held or a failed version."""
        discard_version(self.get_object())
        return Response(status=204)

    @extend_schema(request=None, responses=dict.fromkeys((200, 202), outputs.VersionSerializer))
    @action(detail=True, methods=["post"])
    def activate(self, request: Request, **_: str) -> Response:
        """Make a previous or a held version active. A large one is `activating` for a while."""
        version = activate_version(self.get_object())
        return self._answer(version, 202 if version.activating else 200)

    @extend_schema(request=inputs.RetrySerializer, responses={202: outputs.VersionSerializer})
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, **_: str) -> Response:
        """Make another version from a failed one's file, with no second upload."""
        failed = self.get_object()
        asked = inputs.RetrySerializer.checked(request.data)
        given = asked.validated_data
        return self._answer(retry_version(failed, asked.recipe(), given["overwrite"]))

    @extend_schema(parameters=[inputs.SearchQuery, *_PAGING], responses=outputs.RowsSerializer)
    @action(detail=True)
    def rows(self, request: Request, **_: str) -> Response:
        """Its rows, in order."""
        query = inputs.SearchQuery.check(request.query_params)
        return self._page_of_rows(rows_of(self.get_object(), **query))

    @extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY, 302: None})
    @action(detail=True)
    def original(self, request: Request, **_: str) -> HttpResponseBase:
        """The file that it was made from, or a redirect to it."""
        if (file := self.get_object().file) is None:
            raise Http404
        return stored_file_response(file)

    @extend_schema(
        parameters=[inputs.DiffQuery, *_PAGING], responses={200: outputs.DiffSerializer, **_PENDING}
    )
    @action(detail=True)
    def diff(self, request: Request, **_: str) -> Response:
        """The rows that were changed, added and removed since another version."""
        version, query = self.get_object(), inputs.DiffQuery.check(request.query_params)
        number = query.get("against")
        against = find_version(version.lookup, number, held=True) if number else version.parent
        if (diff := diff_of(version, against, query.get("change", ""))) is None:
            return _pending()
        rows = outputs.DifferenceSerializer(self._page(diff), many=True).data
        response = self.get_paginated_response(rows)
        response.data = {"against": against and against.number, **diff.counts, **response.data}
        return response

    @extend_schema(responses={200: outputs.FindingSerializer(many=True), **_PENDING})
    @action(detail=True, filter_backends=[])
    def health(self, request: Request, **_: str) -> Response:
        """What in it will surprise a rule."""
        if (findings := health_of(self.get_object())) is None:
            return _pending()
        page = outputs.FindingSerializer(self._page(findings), many=True)
        return self.get_paginated_response(page.data)

    @extend_schema(
        operation_id="lookups_versions_health_rows",
        parameters=[OpenApiParameter("finding", str, "path"), *_PAGING],
        responses={200: outputs.RowsSerializer, **_PENDING},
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

    def _page(self, items: Any) -> list[Any]:
        return list(self.paginate_queryset(items) or [])

    def _page_of_rows(self, rows: RowList) -> Response:
        page = self._page(rows)
        response = self.get_paginated_response([row.cells for row in page])
        response.data["ids"] = [row.id for row in page]
        return response


def _pending() -> Response:
    return Response({"status": "processing"}, 202, headers={"Retry-After": "2"})
