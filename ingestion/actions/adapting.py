"""Changing a pipeline to suit a file whose preview showed the need."""

from collections.abc import Iterable
from typing import Any

from lookupsite.errors import Refusal
from lookupsite.tabular.names import find_name, quoted
from rules.actions.saving import save_pipeline
from rules.engine.document import to_data
from rules.models import Pipeline


def add_alias(pipeline: Pipeline, field: str, header: str) -> None:
    if not header:
        raise Refusal(f"Choose the header that holds {quoted(field)}.")
    aliases = dict(pipeline.document.aliases)
    field = find_name(field, list(aliases)) or field
    aliases[field] = list(dict.fromkeys([*aliases.get(field, []), header]))
    change_settings(pipeline, aliases=aliases)


def count_as_empty(pipeline: Pipeline, words: Iterable[str]) -> None:
    known = pipeline.document.empty_values
    change_settings(pipeline, empty_values=list(dict.fromkeys([*known, *words])))


def change_settings(pipeline: Pipeline, **settings: Any) -> None:
    data = to_data(pipeline.document) | settings
    save_pipeline(data, pipeline, change=", ".join(settings), if_unchanged=True)
