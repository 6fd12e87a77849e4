"""Bases of API views. Each request runs in the scope of its token's tenant."""

from typing import Any

from rest_framework.views import APIView
from rest_framework.viewsets import GenericViewSet

from lookupsite.api.negotiation import Negotiation
from lookupsite.tenants.models import Role


class TenantAPIView(APIView):
    content_negotiation_class = Negotiation
    roles: dict[str, Role] = {}  # by action or method, where reading and writing do not decide


class TenantViewSet(TenantAPIView, GenericViewSet[Any]):
    pass
