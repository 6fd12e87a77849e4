"""Bases of API views. Each request runs in the scope of its token's tenant."""

from collections.abc import Collection
from math import ceil
from typing import Any, NoReturn

from rest_framework.exceptions import Throttled
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView
from rest_framework.viewsets import GenericViewSet

from lookupsite.common.api import Negotiation, StrictSerializer
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal
from lookupsite.tenants.models import Role
from lookupsite.tenants.scope import current_tenant
from lookupsite.tenants.throttling import TenantThrottle


class TenantAPIView(APIView):
    content_negotiation_class = Negotiation
    throttle_classes = [TenantThrottle]
    roles: dict[str, Role] = {}  # by action or method, where reading and writing do not decide
    query_keys: Collection[str] = ()  # that a request which changes something may have
    bodiless: Collection[str] = ()  # the actions that take no keys at all

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if request.method not in SAFE_METHODS:
            self.check_query(request)
            if getattr(self, "action", None) in self.bodiless:
                StrictSerializer.check(request.data)

    def throttled(self, request: Request, wait: float) -> NoReturn:
        self.headers["Retry-After"] = str(ceil(wait))
        raise Throttled(
            detail=f"The tenant is over its limit of {current_tenant().request_limit:,} requests a "
            f"minute. Wait {ceil(wait)} s, and send more in each request."
        )

    def check_query(self, request: Request) -> None:
        """`?hold=true` would otherwise be passed over, and the version go live."""
        if unknown := sorted(request.query_params.keys() - {*self.query_keys}):
            problem = f"{quoted(unknown[0])} in the address would have no effect."
            raise Refusal(f"{problem} Send it in the request's body, or leave it out.")


class TenantViewSet(TenantAPIView, GenericViewSet[Any]):
    def paged(self, items: Any, serializer: Any = None) -> Response:
        """The page of `items` that was asked for, by default in the view's own serializer."""
        page = (serializer or self.get_serializer)(self.paginate_queryset(items), many=True)
        return self.get_paginated_response(page.data)
