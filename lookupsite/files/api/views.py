from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from lookupsite.files.api.serializers import (
    BucketSerializer,
    DownloadSerializer,
    GrantSerializer,
    UploadSerializer,
)
from lookupsite.files.downloads import download_response, listed_downloads
from lookupsite.files.grants import all_grants
from lookupsite.files.models import BucketGrant, StoredFile, UrlGrant
from lookupsite.files.uploads import begin_upload, finish_upload
from lookupsite.tenants.api_views import TenantViewSet
from lookupsite.tenants.authentication import SessionAuthentication
from lookupsite.tenants.models import Role


class UploadViewSet(mixins.CreateModelMixin, mixins.RetrieveModelMixin, TenantViewSet):
    """Send a large file in parts. After a break, get the upload again and send what is not done."""

    queryset = StoredFile.objects.all()
    serializer_class = UploadSerializer
    roles = {"retrieve": Role.EDITOR}  # it gives out the addresses that take parts

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = begin_upload(**serializer.validated_data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def finish(self, request: Request, **_: str) -> Response:
        """Once every part is sent. The id can then be given wherever a file is taken."""
        upload = self.get_object()
        finish_upload(upload)
        return Response(self.get_serializer(upload).data)


@extend_schema(exclude=True)
class PageUploadViewSet(UploadViewSet):
    """The same, for the script in the pages."""

    authentication_classes = [SessionAuthentication]


class DownloadViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, TenantViewSet):
    """Results and exports that can still be downloaded."""

    queryset = listed_downloads()
    serializer_class = DownloadSerializer
    filterset_fields = ["name"]

    @extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY, 302: None})
    @action(detail=True)
    def file(self, request: Request, pk: str) -> HttpResponseBase:
        """The file, or a redirect to it."""
        return download_response(self.get_object())


class BucketViewSet(mixins.ListModelMixin, TenantViewSet):
    """The places in S3 that the site's operator has granted to this tenant."""

    queryset = BucketGrant.objects.all()
    serializer_class = BucketSerializer
    filterset_fields = ["can_write"]


class GrantViewSet(TenantViewSet):
    """The bucket folders and the starts of URLs that the operator has granted to this tenant."""

    queryset = UrlGrant.objects.none()
    serializer_class = GrantSerializer

    def list(self, request: Request) -> Response:
        return self.paged(all_grants())
