"""Bases of API views. Each request runs in the scope of its token's tenant."""

from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt
from rest_framework.views import APIView
from rest_framework.viewsets import GenericViewSet

from lookupsite.tenants.models import Role


class TenantAPIView(APIView):
    roles: dict[str, Role] = {}  # by action or method, where reading and writing do not decide


class TenantViewSet(TenantAPIView, GenericViewSet[Any]):
    pass


@csrf_exempt
def unknown_route(request: HttpRequest) -> HttpResponse:
    error = "There is no such route. Each ends in a slash, and /api/docs/ lists them."
    return JsonResponse({"error": error, "code": "not_found"}, status=404)


def server_error(request: HttpRequest) -> HttpResponse:
    if not request.path.startswith("/api/v1/"):
        return defaults.server_error(request)
    error = "The site met a fault of its own. Try again, and tell its operator if it stays."
    return JsonResponse({"error": error, "code": "server_error"}, status=500)
