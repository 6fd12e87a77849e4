"""The routes of a lookup's refresh."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from enrichment.api.serializers import RetrySerializer
from enrichment.models import Lookup, Refresh
from enrichment.services.refreshes import is_checking, queue_check, schedule_refresh, stop_refresh
from lookupsite.common.api import OptionalText, StrictSerializer, TextsField
from lookupsite.engine.tables.specs import MODES
from lookupsite.files.api.serializers import HeadersField
from lookupsite.tenants.api_views import TenantAPIView


class RefreshRequestSerializer(RetrySerializer):
    overwrite = key = None  # type: ignore[assignment]
    address = serializers.CharField(
        help_text="A URL, or a bucket's object, folder or manifest, within a grant."
    )
    headers = HeadersField("Never shown. If left out, they stay while the URL's server does.")
    minutes = serializers.IntegerField(default=60, help_text="Between checks for a change.")
    mode = serializers.ChoiceField(MODES, default="replace")


class RefreshSerializer(serializers.ModelSerializer[Refresh]):
    mode = serializers.CharField(source="spec.mode")
    header_names = TextsField()
    checking = serializers.SerializerMethodField()
    error = OptionalText(source="failure")

    class Meta:
        model = Refresh
        fields = [
            *("address", "header_names", "minutes", "mode"),
            *("checking", "checked_at", "changed_at", "due_at", "error"),
        ]

    def get_checking(self, refresh: Refresh) -> bool:
        return is_checking(refresh)


def _lookup(id: str) -> Lookup:
    return get_object_or_404(Lookup.objects.present(), id=id)


class RefreshView(TenantAPIView):
    @extend_schema(summary="Read a lookup's refresh", responses=RefreshSerializer)
    def get(self, request: Request, id: str) -> Response:
        """The address that it is refreshed from, and how the last check went."""
        return Response(RefreshSerializer(get_object_or_404(Refresh, lookup=_lookup(id))).data)

    @extend_schema(
        summary="Refresh a lookup", request=RefreshRequestSerializer, responses=RefreshSerializer
    )
    def put(self, request: Request, id: str) -> Response:
        """Make a version whenever the content changes. One that has shrunk by half is held."""
        lookup, asked = _lookup(id), RefreshRequestSerializer.checked(request.data)
        given = asked.validated_data
        made = schedule_refresh(
            lookup, given["address"], given["minutes"], asked.spec(), given.get("headers")
        )
        return Response(RefreshSerializer(made).data)

    @extend_schema(summary="Stop refreshing a lookup", responses={204: None})
    def delete(self, request: Request, id: str) -> Response:
        stop_refresh(_lookup(id))
        return Response(status=204)


class RefreshCheckView(TenantAPIView):
    @extend_schema(
        summary="Check for a change now", request=None, responses={202: RefreshSerializer}
    )
    def post(self, request: Request, id: str) -> Response:
        """A worker checks. Read the refresh until `checking` is false."""
        refresh = get_object_or_404(Refresh, lookup=_lookup(id))
        StrictSerializer.check(request.data)
        queue_check(refresh)
        refresh.refresh_from_db()
        return Response(RefreshSerializer(refresh).data, 202)
