"""The OpenAPI description of a document, made from the types that check it."""

from typing import Any

import msgspec
from drf_spectacular.extensions import OpenApiSerializerExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.utils import Direction

from rules.engine.conditions import CONDITIONS
from rules.engine.document import Document
from rules.engine.operators import OPERATORS

_REFERENCE = "#/components/schemas/{name}"
RULE = {
    "anyOf": [
        {"$ref": _REFERENCE.format(name=f"{kind}Rule")}
        for kind in ("Lookup", "Extract", "Set", "Drop")
    ]
}


class DocumentSchema(OpenApiSerializerExtension):
    target_class = "rules.api.serializers.DocumentSerializer"
    match_subclasses = True

    def map_serializer(self, auto_schema: AutoSchema, direction: Direction) -> dict[str, Any]:
        _, parts = msgspec.json.schema_components([Document], ref_template=_REFERENCE)
        document: dict[str, Any] = parts.pop("Document")
        parts["LookupRule"]["required"].remove("type")
        for name, operators in (("Match", OPERATORS), ("Filter", CONDITIONS)):
            parts[name]["properties"]["op"]["anyOf"][0]["enum"] = list(operators)
        for name, schema in parts.items():
            _inline_choices(schema["properties"])
            component = ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, name)
            auto_schema.registry.register_on_missing(component)
        state = auto_schema._map_serializer(self.target, direction, bypass_extensions=True)
        document["properties"] |= {"rules": {"type": "array", "items": RULE}}
        document["properties"] |= (state or {}).get("properties", {})
        required = [] if self.target.partial else document["required"]
        required += (state or {}).get("required", [])
        return {"type": "object", "properties": document["properties"], "required": required}


def _inline_choices(properties: dict[str, Any]) -> None:
    """drf-spectacular would make a component of each `enum`, and has no names for these."""
    for name, schema in properties.items():
        if choices := schema.pop("enum", None):
            properties[name] = schema | {"anyOf": [{"const": choice} for choice in choices]}
