"""A pipeline's document as YAML or JSON text."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from lookupsite.engine.documents.document import Document, Scalar, without_defaults
from lookupsite.engine.limits import format_size
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

MAX_BYTES = 2 << 20
MAX_DEPTH = 100
MAX_VALUES = 200_000
# What the API adds to a document. They are passed over, so an answer can be sent back as it is.
STATE_KEYS = (
    "id",
    "paused",
    "paused_reason",
    "preparing",
    "preparing_error",
    "revision",
    "updated_at",
)
_FLAG_KEYS = ("enabled", "bypass", "ignore_case", "as_number", "now", "header")
_CONSTANT_KEYS = ("value", "default", "version", "round", "skip_rows", "skip_footer")
_NULLS = ("", "~", "null")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_CONSTANT = re.compile(r"true|false|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?(e[-+][0-9]+)?")


def load_text(content: bytes | str) -> Any:
    """The data in a YAML or JSON document."""
    if len(content) > MAX_BYTES:
        raise _too_large(f"the size limit of {format_size(MAX_BYTES)}")
    try:
        text = (
            content if isinstance(content, str) else content.decode(json.detect_encoding(content))
        )
        if re.match(r'\s*\{\s*"', text):
            return json.loads(
                text, object_pairs_hook=_mapping, parse_float=_finite, parse_constant=_finite
            )
        return _load_yaml(text)
    except RecursionError:
        raise _too_large(f"the limit of {MAX_DEPTH} levels") from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        fix = "Check its indentation, and put quotes around text that has braces or a colon."
        raise Refusal(f"The document is not valid YAML{place}: {error.problem}. {fix}") from None
    except (ValueError, yaml.YAMLError) as error:
        raise Refusal(f"The document cannot be read as JSON or YAML: {error}.") from None


def constant_of(text: str) -> Scalar:
    """A number, true or false where that keeps every character: `12.5`, but not `12.50`."""
    if not _CONSTANT.fullmatch(text):
        return text
    value: Scalar = json.loads(text)
    return value if json.dumps(value) == text.replace(".0e", "e") else text


def plain_document(data: Any) -> dict[str, Any]:
    """`data` without the keys that the API adds."""
    if not isinstance(data, dict):
        raise Refusal("A pipeline is an object with a name and rules. Send one.")
    return {key: value for key, value in data.items() if key not in STATE_KEYS}


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:40]} is not a number that can be kept")
    return number


def _load_yaml(text: str) -> Any:
    depth = 0  # counted first, since libyaml composes by recursion and would overflow the stack
    for event in yaml.parse(text, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise RecursionError
    root = yaml.compose(text, yaml.CBaseLoader)
    return root and _Reader().read(root, "")


class _Reader:
    """YAML's own typing makes `007` a 7 and `NO` false, so here the key decides the type."""

    def __init__(self) -> None:
        self.values = self.characters = 0  # an alias counts each time that it is used

    def read(self, node: yaml.Node, key: str, in_list: bool = False) -> Any:
        self.values += 1
        self.characters += len(node.value)
        if self.values > MAX_VALUES or self.characters > MAX_BYTES:
            raise _too_large("the size limit once its aliases are written out")
        if isinstance(node, yaml.MappingNode):
            return _mapping(self._pairs(node, free_keys=key in ("aliases", "types")))
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, key, in_list=True) for item in node.value]
        is_bare = isinstance(node, yaml.ScalarNode) and not node.style
        if is_bare and node.value in _NULLS:
            return node.value if in_list and key == "empty_values" else None
        return _typed(node.value, key) if is_bare else node.value

    def _pairs(self, node: yaml.MappingNode, free_keys: bool) -> Iterator[tuple[str, Any]]:
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise Refusal(
                    f"Line {key.start_mark.line + 1}: a key must be plain text. Put quotes around "
                    "text that has braces."
                )
            self.characters += len(key.value)
            yield key.value, self.read(value, "" if free_keys else key.value)


def _typed(text: str, key: str) -> Any:
    if key in _FLAG_KEYS:
        return _FLAGS.get(text.lower(), text)
    return constant_of(text) if key in _CONSTANT_KEYS else text


def _mapping(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise Refusal(f"The key {quoted(key)} is repeated in one place. Keep only one.")
        mapping[key] = value
    return mapping


def _too_large(limit: str) -> Refusal:
    return Refusal(f"The document is over {limit}. Make it smaller.", "limit")


def dump_yaml(document: Document) -> str:
    """Keys that only repeat their default are left out."""
    data = without_defaults(document)
    data["rules"] = [
        {"name": rule.name, "type": rule.type} | without_defaults(rule) for rule in document.rules
    ]
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def dump_value(value: Any) -> str:
    """One key's value, as it reads in a document."""
    text = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
    return text.removesuffix("\n...\n").rstrip("\n")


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
