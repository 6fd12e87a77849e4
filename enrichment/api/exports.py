from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from enrichment.actions.exporting import start_export
from enrichment.api.inputs import NewExportSerializer
from enrichment.api.outputs import ExportSerializer
from enrichment.models import Export, Lookup
from lookupsite.api.views import TenantViewSet
from lookupsite.errors import Conflict
from lookupsite.files.downloads import download_response
from lookupsite.tenants.models import Role


class ExportViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, TenantViewSet):
    """Versions written as CSV files."""

    queryset = Export.objects.select_related("version").defer("version__recipe_data")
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
            mend = export.error or "Ask again once it is done."
            raise Conflict(f"The export has no file: its status is {export.status}. {mend}")
        return download_response(export.download)
