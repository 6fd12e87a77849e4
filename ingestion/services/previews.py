"""What a run would make of a file's head, and changing the pipeline to suit it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from rapidfuzz import fuzz

from enrichment.services.previews import likely_empty_in
from ingestion.models import Run
from ingestion.services.rows import EnrichedRows, add_rows
from lookupsite.common.limits import run_limits
from lookupsite.engine.documents.document import to_data
from lookupsite.engine.documents.field_names import expected_by
from lookupsite.engine.formats.blocks import Block, BlockPosition, Changes, Reject
from lookupsite.engine.formats.file_sets import opened_parts
from lookupsite.engine.formats.joining import (
    first_spellings,
    inspect_parts,
    joined_layout,
    respelled,
)
from lookupsite.engine.formats.options import Expected, FileOptions, Layout
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.formats.source import Source
from lookupsite.engine.names import find_name, loose, quoted
from lookupsite.engine.plan import Outcome, Plan
from lookupsite.engine.runner.parts import Part
from lookupsite.errors import Refusal
from lookupsite.files.models import StoredFile
from rules.models import Pipeline
from rules.services.pipelines import change_pipeline
from rules.services.plans import plan_of

SHOWN_ROWS = 8
COMPARED_PARTS = 50
_UNPACKING_SECONDS = 3


@dataclass
class PreviewedPart:
    name: str
    is_read: bool = False  # only the first ones are, and the one that is shown
    layout: Layout | None = None  # None if it is empty
    lacks: list[str] = field(default_factory=list)  # columns that other parts have


@dataclass
class RunPreview:
    name: str
    layout: Layout | None = None
    error: str = ""
    error_code: str = ""
    missing: str = ""  # the field that the error is about
    fields: dict[str, str] = field(default_factory=dict)  # the header that each is read from
    absent: list[str] = field(default_factory=list)  # fields that no JSON record of the head has
    likely_empty: list[str] = field(default_factory=list)  # among the values that rules read
    written: list[str] = field(default_factory=list)
    rows: EnrichedRows = field(default_factory=EnrichedRows)
    rejects: list[Reject] = field(default_factory=list)
    parts: list[PreviewedPart] = field(default_factory=list)  # if there are several
    part: int = 0  # the one that is shown
    is_too_large: bool = False  # an archive that only a worker has the time to unpack

    @property
    def uneven_columns(self) -> list[str]:
        """Those that some part lacks."""
        return list(dict.fromkeys(name for part in self.parts for name in part.lacks))

    @property
    def headers_by_nearness(self) -> list[str]:
        names = self.layout.names if self.layout else []
        return sorted(names, key=lambda name: -fuzz.ratio(loose(name), loose(self.missing)))


def preview_run(
    pipeline: Pipeline | None,
    file: StoredFile,
    options: FileOptions,
    part: int | None = None,
    as_of: Run | None = None,
) -> RunPreview:
    """A fault is part of the preview, beside whatever could be read before it.

    `part` counts from 0. Without it, the first that is not empty is shown.
    """
    preview, deadline = RunPreview(file.name), time.monotonic() + _UNPACKING_SECONDS
    document = as_of.snapshot.document if as_of else pipeline and pipeline.document
    options = options.over(document.file_options) if document else options

    def find_plan() -> Plan | None:
        if as_of:
            return plan_of(as_of.snapshot)
        return plan_of(pipeline.take_snapshot()) if pipeline and not pipeline.preparing else None

    def stop_if_late(_: float) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    try:
        with opened_parts(file.sources(), options.member, run_limits(), stop_if_late) as found:
            _read(preview, find_plan, found[0], options, part)
    except TimeoutError:
        preview.is_too_large = True
    except Refusal as refusal:
        preview.error, preview.error_code = refusal.message, refusal.code
        preview.missing = refusal.details.get("field", "") if refusal.code == "no_field" else ""
    return preview


def _read(
    preview: RunPreview,
    find_plan: Callable[[], Plan | None],
    sources: Sequence[Source],
    options: FileOptions,
    number: int | None,
) -> None:
    plan, changes = None, Changes()
    try:
        plan = find_plan()
    finally:  # a paused pipeline still shows how the file reads
        if part := _choose_part(preview, plan, sources, options, number):
            _show(preview, part.head, changes)
    if plan and part:
        _show(preview, part.head, _describe(preview, part.enrich_head(plan)))


def _choose_part(
    preview: RunPreview,
    plan: Plan | None,
    sources: Sequence[Source],
    options: FileOptions,
    number: int | None,
) -> Part | None:
    """None if the part that was asked for is empty."""
    if number is not None and number >= len(sources):
        raise Refusal(f"There is no part {number}. They count from 0 to {len(sources) - 1}.")
    if len(sources) > 1:
        preview.parts = [PreviewedPart(source.name) for source in sources]
    numbers = sorted({*range(min(len(sources), COMPARED_PARTS)), number or 0})
    limits, aliases = run_limits(), plan.document.aliases if plan else {}
    expected = expected_by(plan.document, plan.input_fields) if plan else Expected()
    found = inspect_parts([sources[n] for n in numbers], options, limits, expected)
    spellings = first_spellings(found, aliases)
    layouts = {
        n: respelled(each, spellings) for n, each in zip(numbers, found, strict=True) if each
    }
    joined = joined_layout(list(layouts.values())) if preview.parts else None
    for n in numbers if joined else ():
        own = layouts.get(n)
        preview.parts[n].is_read, preview.parts[n].layout = True, own
        if joined and own and not format_of(own).is_nested:
            preview.parts[n].lacks = [name for name in joined.names if name not in own.names]
    preview.part = min(layouts) if number is None else number
    if (layout := layouts.get(preview.part)) is None:
        return None
    preview.layout = layout
    # A part that was not looked at, or a later JSON record, may bring what these lack.
    may_lack = len(numbers) < len(sources) or any(format_of(x).is_nested for x in layouts.values())
    return Part(sources[preview.part], layout, limits, joined, may_lack)


def _show(preview: RunPreview, block: Block, changes: Changes) -> None:
    first = np.arange(min(len(changes.input_rows(block)), SHOWN_ROWS))
    preview.rows, preview.rejects = EnrichedRows(), list(block.rejects[:SHOWN_ROWS])
    add_rows(preview.rows, BlockPosition(0, 0), block.without(changes.removed), changes, first)


def _describe(preview: RunPreview, outcome: Outcome) -> Changes:
    preview.fields, preview.written = dict(outcome.fields.used), list(outcome.changes.written)
    read = {name: outcome.fields.read(field) for field, name in preview.fields.items()}
    if outcome.fields.block.nested:
        preview.absent = [name for name, given in read.items() if not given.filled.any()]
    preview.likely_empty = likely_empty_in([given.trimmed for given in read.values()])
    return outcome.changes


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
