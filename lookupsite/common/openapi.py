"""The OpenAPI description: how to sign requests, and the errors that any route can give."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema

from lookupsite.common.api import ErrorSerializer


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "lookupsite.tenants.authentication.TokenAuthentication"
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
                "description": "Refused. The text says what went wrong and how to fix it.",
                "content": {"application/json": {"schema": error}},
            }
        return operation


def leave_optional_fields_empty(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    """Swagger UI fills every field that has no example with `string` or 0, and sends that."""
    operations = [operation for path in result["paths"].values() for operation in path.values()]
    for operation in operations:
        for kind, body in operation.get("requestBody", {}).get("content", {}).items():
            name = body.get("schema", {}).get("$ref", "").rpartition("/")[2]
            schema = result["components"]["schemas"].get(name, {})
            fields, required = schema.get("properties", {}), schema.get("required", [])
            if kind != "application/json":
                for key in fields.keys() - {*required}:
                    empty = {"array": "[]", "object": "{}"}.get(str(fields[key].get("type")), "")
                    fields[key].setdefault("example", fields[key].get("default", empty))
            elif fields and "examples" not in body:
                body["example"] = {
                    key: [key] if fields[key].get("type") == "array" else key for key in required
                }
    return result
