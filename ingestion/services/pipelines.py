"""Changing a pipeline to suit a file whose preview showed the need."""

from collections.abc import Sequence
from typing import Any

from lookupsite.engine.documents.document import to_data
from lookupsite.engine.names import find_name, quoted
from lookupsite.errors import Refusal
from rules.models import Pipeline
from rules.services.pipelines import change_pipeline


def add_alias(pipeline: Pipeline, field: str, header: str) -> None:
    if not header:
        raise Refusal(f"Choose the header that holds {quoted(field)}.")

    def edit(now: Pipeline) -> Any:
        aliases = dict(now.document.aliases)
        name = find_name(field, list(aliases)) or field
        aliases[name] = list(dict.fromkeys([*aliases.get(name, []), header]))
        return to_data(now.document) | {"aliases": aliases}

    change_pipeline(pipeline, edit)


def count_as_empty(pipeline: Pipeline, words: Sequence[str]) -> None:
    def edit(now: Pipeline) -> Any:
        empty_values = list(dict.fromkeys([*now.document.empty_values, *words]))
        return to_data(now.document) | {"empty_values": empty_values}

    change_pipeline(pipeline, edit)
