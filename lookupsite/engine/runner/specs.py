"""What a run is to read and write, as decided from the heads of its files."""

from collections.abc import Sequence
from functools import cached_property

import msgspec
from msgspec.structs import replace

from lookupsite.engine.documents.field_names import expected_by
from lookupsite.engine.formats.blocks import result_names
from lookupsite.engine.formats.compression import EXTENSIONS, check_compression
from lookupsite.engine.formats.format import Format
from lookupsite.engine.formats.joining import (
    first_spellings,
    inspect_parts,
    joined_layout,
    respelled,
)
from lookupsite.engine.formats.json import JSON_LINES
from lookupsite.engine.formats.manifests import RowCount
from lookupsite.engine.formats.options import FileOptions, Layout
from lookupsite.engine.formats.reader import naming_guesses
from lookupsite.engine.formats.registry import (
    FORMATS,
    check_result_format,
    default_result_format,
)
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.plan import Plan
from lookupsite.engine.runner.parts import Part
from lookupsite.errors import Refusal


class RunSpec(msgspec.Struct, frozen=True, dict=True):
    """Stored with a run, so that every worker reads and writes in the same way."""

    parts: list[Layout | None]  # None for an empty one. Read them through `layout_of`.
    format: str
    raw: bool
    fields: dict[str, str]  # the header that each of the rules' fields is read from
    written: list[str]
    compression: str | None = None  # of the result
    part_names: list[str] = []
    # A header is stored once. For each part, this gives the part whose layout holds it.
    header_at: list[int] = []
    spellings: dict[str, str] = {}  # columns that were joined with one of another name
    schema: bytes = b""  # from the result's `Writer.joined_schema`
    row_counts: list[RowCount] = []
    notices: list[str] = []  # about how its parts were chosen

    @property
    def has_parts(self) -> bool:
        return len(self.parts) > 1

    @cached_property
    def filled(self) -> list[int]:
        """The numbers of the parts that are not empty."""
        return [number for number, layout in enumerate(self.parts) if layout]

    @property
    def layout(self) -> Layout:
        """The first part's layout, which the result follows."""
        return self.layout_of(self.filled[0])

    def layout_of(self, number: int) -> Layout:
        layout, holder = self.parts[number], self.parts[(self.header_at or [0])[number]]
        assert layout
        assert holder
        return replace(layout, names=holder.names, header_cells=holder.header_cells)

    def label_of(self, number: int) -> str:
        """The part's name, where a message must say which part it means."""
        return self.part_names[number] if self.has_parts else ""

    @cached_property
    def joined(self) -> Layout:
        """The first part's layout, with the columns of all."""
        return joined_layout(list(filter(None, self.parts))) if self.has_parts else self.layout

    @cached_property
    def formats(self) -> list[Format]:
        """Those that the parts are in."""
        return [FORMATS[name] for name in {each.format for each in self.parts if each}]

    @property
    def has_nested_parts(self) -> bool:
        return any(each.is_nested for each in self.formats)

    @property
    def result_format(self) -> Format:
        return FORMATS[self.format]

    @property
    def extension(self) -> str:
        packing = EXTENSIONS.get(self.compression or "", "")
        return self.result_format.extension_for(self.layout) + packing

    @property
    def needs_survey(self) -> bool:
        """Whether the result's columns, or their types, are known only after a pass over it."""
        result = self.result_format
        return any(
            not result.is_nested
            if given.is_nested
            else result.has_schema and given.is_typed and not given.has_schema
            for given in self.formats
        )


def make_run_spec(
    sources: Sequence[Source],
    options: FileOptions,
    plan: Plan,
    limits: Limits,
    format: str | None = None,
    raw: bool = False,
    compression: str | None = None,
    row_counts: Sequence[RowCount] = (),
    notices: Sequence[str] = (),
) -> RunSpec:
    check_result_format(format)
    document = plan.document
    expected = expected_by(document, plan.input_fields)
    found = inspect_parts(sources, options.over(document.file_options), limits, expected)
    spellings = first_spellings(found, document.aliases)
    layouts = [layout and respelled(layout, spellings) for layout in found]
    parts = [(source, layout) for source, layout in zip(sources, layouts, strict=True) if layout]
    result = FORMATS[format or default_result_format(parts[0][1])]
    if len(sources) > 1 and not result.is_result_choice:  # documents cannot follow one another
        result = JSON_LINES
    check_compression(compression, result)
    stored, header_at = _with_headers_once(layouts)
    spec = RunSpec(
        stored,
        result.name,
        raw,
        fields={},
        written=[],
        compression=compression or None,
        part_names=[source.name for source in sources],
        header_at=header_at,
        spellings=spellings,
        schema=result.writer.joined_schema(parts) if len(sources) > 1 else b"",
        row_counts=list(row_counts),
        notices=list(notices),
    )
    joined = spec.joined if spec.has_parts else None
    limits.check_columns(len(joined.names) if joined else 0)
    with naming_guesses(spec.layout):
        outcome = Part(*parts[0], limits, joined, spec.has_nested_parts).dry_run(plan)
    if not outcome.fields.block.nested and not result_names(spec.joined.names, outcome.changes):
        raise Refusal("remove_fields would leave the result with no columns. Keep at least one.")
    return replace(spec, fields=outcome.fields.used, written=list(outcome.changes.written))


def _with_headers_once(layouts: Sequence[Layout | None]) -> tuple[list[Layout | None], list[int]]:
    """Every job loads the spec, and the headers of a thousand wide parts would be most of it."""
    firsts: dict[object, int] = {}
    header_at = [
        firsts.setdefault(
            layout and (layout.format, *layout.names, None, *layout.header_cells), number
        )
        for number, layout in enumerate(layouts)
    ]
    stored = [
        replace(layout, names=[], header_cells=[]) if layout and first != number else layout
        for number, (layout, first) in enumerate(zip(layouts, header_at, strict=True))
    ]
    return stored, header_at
