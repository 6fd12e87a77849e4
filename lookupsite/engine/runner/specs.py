"""What a run is to read and write, as decided from the heads of its files."""

from collections.abc import Sequence

import msgspec

from lookupsite.engine.documents.field_names import expected_by
from lookupsite.engine.formats.blocks import result_names
from lookupsite.engine.formats.format import Format
from lookupsite.engine.formats.options import FileOptions, Layout
from lookupsite.engine.formats.reader import inspect_file, naming_guesses
from lookupsite.engine.formats.registry import (
    FORMATS,
    check_result_format,
    default_result_format,
    format_of,
)
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.plan import Plan
from lookupsite.engine.runner.parts import Part
from lookupsite.errors import Refusal


class RunSpec(msgspec.Struct, frozen=True):
    """Stored with a run, so that every worker reads and writes in the same way."""

    parts: list[Layout]
    format: str
    raw: bool
    fields: dict[str, str]  # the header that each of the rules' fields is read from
    written: list[str]

    @property
    def layout(self) -> Layout:
        """The first part's layout, which the result follows."""
        return self.parts[0]

    @property
    def result_format(self) -> Format:
        return FORMATS[self.format]

    @property
    def extension(self) -> str:
        return self.result_format.extension_for(self.layout)

    @property
    def needs_survey(self) -> bool:
        """Whether the result's columns, or their types, are known only after a pass over it."""
        given, result = format_of(self.layout), self.result_format
        if given.is_nested:
            return not result.is_nested
        return result.has_schema and given.is_typed and not given.has_schema


def make_run_spec(
    sources: Sequence[Source],
    options: FileOptions,
    plan: Plan,
    limits: Limits,
    format: str | None = None,
    raw: bool = False,
) -> RunSpec:
    check_result_format(format)
    layout, *others = parts = [layout_for(plan, source, options, limits) for source in sources]
    if any((each.format, each.names) != (layout.format, layout.names) for each in others):
        raise Refusal("The files differ in their format or columns. Run each by itself.")
    with naming_guesses(layout):
        outcome = Part(sources[0], layout, limits).dry_run(plan)
    if not outcome.fields.block.nested and not result_names(layout.names, outcome.changes):
        raise Refusal("remove_fields would leave the result with no columns. Keep at least one.")
    written = list(outcome.changes.written)
    return RunSpec(
        parts, format or default_result_format(layout), raw, outcome.fields.used, written
    )


def layout_for(plan: Plan, source: Source, options: FileOptions, limits: Limits) -> Layout:
    expected = expected_by(plan.document, plan.input_fields)
    return inspect_file(source, options.over(plan.document.file_options), limits, expected)
