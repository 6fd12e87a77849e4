"""What a run would make of a file, from its head alone."""

from dataclasses import dataclass, field

import numpy as np
from rapidfuzz import fuzz

from enrichment.services.previews import likely_empty_in
from ingestion.services.rows import EnrichedRows, add_rows
from lookupsite.common.limits import run_limits
from lookupsite.engine.formats.blocks import BlockPosition, Changes, Reject
from lookupsite.engine.formats.options import FileOptions, Layout
from lookupsite.engine.formats.reader import inspect_file
from lookupsite.engine.names import loose
from lookupsite.engine.plan import Outcome
from lookupsite.engine.runner.parts import Part
from lookupsite.engine.runner.specs import layout_for
from lookupsite.errors import Refusal
from lookupsite.files.models import StoredFile
from rules.models import Pipeline
from rules.services.plans import plan_of

SHOWN_ROWS = 8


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

    @property
    def headers_by_nearness(self) -> list[str]:
        names = self.layout.names if self.layout else []
        return sorted(names, key=lambda name: -fuzz.ratio(loose(name), loose(self.missing)))


def preview_run(pipeline: Pipeline | None, file: StoredFile, options: FileOptions) -> RunPreview:
    """A fault is part of the preview, beside whatever could be read before it."""
    preview, block, changes = RunPreview(file.name), None, Changes()
    try:
        source = file.source()
        options = options.over(pipeline.document.file_options) if pipeline else options
        plan = None
        try:
            if pipeline and not pipeline.preparing:
                plan = plan_of(pipeline.take_snapshot())
        finally:  # a paused pipeline still shows how the file reads
            limits = run_limits()
            preview.layout = (
                layout_for(plan, source, options, limits)
                if plan
                else inspect_file(source, options, limits)
            )
            block = (part := Part(source, preview.layout, limits)).head
        if plan:
            changes = _describe(preview, part.enrich_head(plan))
    except Refusal as refusal:
        preview.error, preview.error_code = refusal.message, refusal.code
        preview.missing = refusal.details.get("field", "") if refusal.code == "no_field" else ""
    if block is not None:
        first = np.arange(min(len(changes.input_rows(block)), SHOWN_ROWS))
        shown = block.without(changes.removed)
        add_rows(preview.rows, BlockPosition(0, 0), shown, changes, first)
        preview.rejects = list(block.rejects[:SHOWN_ROWS])
    return preview


def _describe(preview: RunPreview, outcome: Outcome) -> Changes:
    preview.fields, preview.written = dict(outcome.fields.used), list(outcome.changes.written)
    read = {name: outcome.fields.read(field) for field, name in preview.fields.items()}
    if outcome.fields.block.nested:
        preview.absent = [name for name, given in read.items() if not given.filled.any()]
    preview.likely_empty = likely_empty_in([given.trimmed for given in read.values()])
    return outcome.changes
