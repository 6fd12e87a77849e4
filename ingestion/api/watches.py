from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from ingestion.actions.watching import add_watch, queue_check, remove_watch
from ingestion.api.inputs import NewWatchSerializer, WatchFilterSerializer
from ingestion.api.outputs import WatchSerializer
from ingestion.models import Watch
from lookupsite.api.views import TenantViewSet


class WatchViewSet(TenantViewSet):
    queryset = Watch.objects.all()
    serializer_class = WatchSerializer
    lookup_field = "id"
    bodiless = ("check",)

    @extend_schema(summary="List watched folders", parameters=[WatchFilterSerializer])
    def list(self, request: Request) -> Response:
        watches = self.get_queryset()
        wanted = WatchFilterSerializer.check(request.query_params)
        if wanted["pipeline"]:
            watches = watches.filter(pipeline=wanted["pipeline"])
        page = self.paginate_queryset(watches)
        return self.get_paginated_response(WatchSerializer(page, many=True).data)

    @extend_schema(summary="Watch a folder", request=NewWatchSerializer)
    def create(self, request: Request) -> Response:
        """Each object that arrives there is run once, and its result written to `destination`."""
        given = NewWatchSerializer.check(request.data)
        given.update(format=given.get("format") or "", existing=given["existing"] is not False)
        watch = add_watch(**given)
        return Response(WatchSerializer(watch).data, 201)

    @extend_schema(summary="Read a watch")
    def retrieve(self, request: Request, id: str) -> Response:
        return Response(WatchSerializer(self.get_object()).data)

    @extend_schema(summary="Stop watching a folder")
    def destroy(self, request: Request, id: str) -> Response:
        remove_watch(self.get_object())
        return Response(status=204)

    @extend_schema(summary="Check a folder now", request=None, responses={202: WatchSerializer})
    @action(["post"], detail=True)
    def check(self, request: Request, id: str) -> Response:
        queue_check(watch := self.get_object())
        return Response(WatchSerializer(watch).data, 202)
