"""A whole file through a plan in this process, with the same steps that workers take."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.plan import Plan
from lookupsite.engine.runner.chunks import enrich_chunk, plan_chunks
from lookupsite.engine.runner.review import Summary, ending, review, summarize, write_rejects
from lookupsite.engine.runner.specs import RunSpec


def enrich_file(
    source: Source,
    recipe: RunSpec,
    plan: Plan,
    output: BinaryIO,
    rejects: BinaryIO,
    limits: Limits,
    on_progress: Callable[[float], object] = float,
) -> Summary:
    """`output` must be empty and seekable: what a file's end settles can make it start again."""
    assignments = plan_chunks(source, recipe, 2 * source.size + limits.file_bytes)
    with tempfile.NamedTemporaryFile(prefix="rejects-") as scratch:
        piece = Path(scratch.name)
        while True:
            with piece.open("wb") as aside:
                report = enrich_chunk(
                    source, recipe, plan, assignments[0], output, aside, limits, on_progress
                )
            if not (redo := review(recipe, assignments, [report])):
                break
            assignments = [redo[0]]
            output.truncate(output.seek(0))  # only now: ext4 is slow to close a file once emptied
        output.write(ending(recipe, [report]))
        write_rejects([report], lambda _: piece.open("rb"), rejects)
    return summarize(plan, recipe.layout, [report])
