"""The OpenAPI description: how to sign requests, and the errors that any route can give."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema

from lookupsite.api.serializers import ErrorSerializer


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "lookupsite.api.access.TokenAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


_SUMMARIES = {
    "list": "List",
    "create": "Create",
    "retrieve": "Read",
    "update": "Change",
    "partial_update": "Change part",
    "destroy": "Remove",
}


class Schema(AutoSchema):
    def get_summary(self) -> str:
        """For a route that gives none of its own."""
        action: str = getattr(self.view, "action", None) or ""
        return _SUMMARIES.get(action) or action.replace("_", " ").capitalize()

    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        if operation := super().get_operation(*args, **kwargs):
            error = self.resolve_serializer(ErrorSerializer(), "response").ref
            operation["responses"]["4XX"] = {
                "description": "Refused. The text names the cause and the mend.",
                "content": {"application/json": {"schema": error}},
            }
        return operation
