"""The routes by which other tools read a lookup: its table's address, and its read links."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from enrichment.api.serializers import TableQuery
from enrichment.models import Lookup, ReadLink
from enrichment.services.links import create_link, end_link
from enrichment.views.sharing import table_response
from lookupsite.common.api import StrictSerializer
from lookupsite.tenants.api_views import TenantAPIView, TenantViewSet


class TableView(TenantAPIView):
    extension = ""

    @extend_schema(
        parameters=[TableQuery], responses={(200, "*/*"): OpenApiTypes.BINARY, 304: None}
    )
    def get(self, request: Request, id: str) -> HttpResponseBase:
        """The active version's table. Send `If-None-Match` or `If-Modified-Since` to get a 304."""
        lookup = get_object_or_404(Lookup.objects.present().select_related("active"), id=id)
        query = TableQuery.check(request.query_params)
        return table_response(request._request, lookup, self.extension, **query)


class LinkRequestSerializer(StrictSerializer):
    name = serializers.CharField(
        max_length=100, required=False, allow_blank=True, help_text="What it is for."
    )


class LinkSerializer(serializers.ModelSerializer[ReadLink]):
    class Meta:
        model = ReadLink
        fields = ["id", "name", "ending", "author", "created_at", "last_used_at"]


class NewLinkSerializer(LinkSerializer):
    url = serializers.CharField(help_text="The secret address. It is shown only now.")

    class Meta(LinkSerializer.Meta):
        fields = [*LinkSerializer.Meta.fields, "url"]


@extend_schema(parameters=[OpenApiParameter("lookup_id", str, "path")])
class LinkViewSet(mixins.ListModelMixin, TenantViewSet):
    """Secret addresses that give the lookup's current CSV, with no token."""

    queryset = ReadLink.objects.all()
    serializer_class = LinkSerializer

    def get_lookup(self) -> Lookup:
        return get_object_or_404(Lookup.objects.present(), id=self.kwargs["lookup_id"])

    def get_queryset(self) -> QuerySet[ReadLink]:
        return self.get_lookup().links.all()

    @extend_schema(request=LinkRequestSerializer, responses={201: NewLinkSerializer})
    def create(self, request: Request, **_: Any) -> Response:
        """Make one. Whoever has its `url` can read the table until the link is ended."""
        link, url = create_link(self.get_lookup(), **LinkRequestSerializer.check(request.data))
        return Response({**LinkSerializer(link).data, "url": url}, 201)

    def destroy(self, request: Request, **_: Any) -> Response:
        """End it, at once."""
        end_link(self.get_object())
        return Response(status=204)
