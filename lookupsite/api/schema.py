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


class Schema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        if operation := super().get_operation(*args, **kwargs):
            error = self.resolve_serializer(ErrorSerializer(), "response").ref
            operation["responses"]["4XX"] = {
                "description": "Refused. The text names the cause and the mend.",
                "content": {"application/json": {"schema": error}},
            }
        return operation
