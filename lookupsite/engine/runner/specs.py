"""What a run is to read and write, settled from the head of its file."""

import msgspec

from lookupsite.engine.documents.field_names import expected_by
from lookupsite.engine.formats.blocks import block_of, result_names
from lookupsite.engine.formats.options import FileOptions, Layout
from lookupsite.engine.formats.reader import first_block, inspect_file, naming_guesses
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.names import quoted
from lookupsite.engine.plan import Outcome, Plan, enrich_part, inference_for
from lookupsite.errors import Refusal

FORMATS = ("csv", "xlsx", "jsonl", "parquet")
_CONTENT_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "jsonl": "application/x-ndjson",
    "json": "application/json",
    "parquet": "application/vnd.apache.parquet",
}


class RunSpec(msgspec.Struct, frozen=True):
    layout: Layout
    format: str
    raw: bool
    fields: dict[str, str]  # the header that each of the rules' fields is read from
    written: list[str]

    @property
    def extension(self) -> str:
        return (
            ".tsv" if self.format == "csv" and self.layout.delimiter == "\t" else f".{self.format}"
        )

    @property
    def content_type(self) -> str:
        return _CONTENT_TYPES[self.format]

    @property
    def needs_survey(self) -> bool:
        """Whether the result's columns, or their types, are known only after a pass over it."""
        if self.layout.format in ("json", "jsonl"):
            return self.format not in ("json", "jsonl")
        return self.layout.format == "xlsx" and self.format == "parquet"


def make_run_spec(
    source: Source,
    options: FileOptions,
    plan: Plan,
    limits: Limits,
    format: str | None = None,
    raw: bool = False,
) -> RunSpec:
    if format and format not in FORMATS:
        raise Refusal(f"The format {quoted(format)} is not one of {', '.join(FORMATS)}.")
    layout = layout_for(plan, source, options, limits)
    with naming_guesses(layout):
        outcome = rehearse(plan, source, layout, limits)
    if not outcome.fields.block.nested and not result_names(layout.names, outcome.changes):
        raise Refusal("remove_fields would leave the result with no columns. Keep at least one.")
    written = list(outcome.changes.written)
    return RunSpec(layout, format or layout.format, raw, outcome.fields.used, written)


def layout_for(plan: Plan, source: Source, options: FileOptions, limits: Limits) -> Layout:
    expected = expected_by(plan.document, plan.input_fields)
    return inspect_file(source, options.over(plan.document.file_options), limits, expected)


def rehearse(plan: Plan, source: Source, layout: Layout, limits: Limits) -> Outcome:
    """The plan on no rows, which shows the result's columns and refuses a missing field."""
    nested = layout.format in ("json", "jsonl")
    block = first_block(source, layout, limits) if nested else block_of(layout.names, [], layout)
    return enrich_part(plan, block, inference_for(plan, lambda: block, layout))
