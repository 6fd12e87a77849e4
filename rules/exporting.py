"""A pipeline's document as YAML."""

from typing import Any

import msgspec
import yaml
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from rules.engine.document import Document, to_data
from rules.models import Pipeline


def dump_yaml(document: Document) -> str:
    """Keys that only repeat their default are left out."""
    data = _without_defaults(document)
    data["rules"] = [
        {"name": rule.name, "type": to_data(rule)["type"]} | _without_defaults(rule)
        for rule in document.rules
    ]
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def yaml_download(pipeline: Pipeline) -> HttpResponse:
    disposition = content_disposition_header(True, f"{slugify(pipeline.name) or 'pipeline'}.yaml")
    headers = {"Content-Disposition": disposition}
    return HttpResponse(dump_yaml(pipeline.document), "application/yaml", headers=headers)


def _without_defaults(part: Any) -> dict[str, Any]:
    defaults = {
        field.encode_name: field.default_factory()
        if callable(field.default_factory)
        else field.default
        for field in msgspec.structs.fields(part)
    }
    return {key: value for key, value in to_data(part).items() if value != defaults.get(key)}


class _Dumper(yaml.SafeDumper):
    """Writes a condition, a match or an output on one line, and indents lists."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_mapping(self, tag: str, mapping: Any, flow_style: Any = None) -> yaml.MappingNode:
        inline = "name" not in mapping and bool(mapping.keys() & {"field", "column"})
        return super().represent_mapping(tag, mapping, inline)

    def represent_sequence(self, tag: str, sequence: Any, flow_style: Any = None) -> Any:
        inline = not any(isinstance(item, dict) for item in sequence)
        return super().represent_sequence(tag, sequence, inline)
