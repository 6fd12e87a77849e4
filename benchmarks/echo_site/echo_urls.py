"""The site's routes, and one that only authenticates and echoes."""

from django.urls import path
from rest_framework.request import Request
from rest_framework.response import Response

from lookupsite import urls
from lookupsite.tenants.api_views import TenantAPIView


class EchoView(TenantAPIView):
    def post(self, request: Request) -> Response:
        return Response(request.data)


urlpatterns = [path("api/v1/echo/", EchoView.as_view()), *urls.urlpatterns]
