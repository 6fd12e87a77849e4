"""The parts of a run's input: finding them once, and opening them in every job."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, cast

import msgspec

from ingestion.models import Run
from ingestion.services.runs import Choices, input_of
from lookupsite.common.limits import run_limits
from lookupsite.engine.formats.file_sets import FileSet, find_parts
from lookupsite.engine.formats.source import Source
from lookupsite.files.uploads import copy_in


def find_run_parts(run: Run, on_progress: Callable[[float], object]) -> FileSet:
    """Sets `file_set_data` and `unpacked` on the run, for the caller to save."""
    member = Choices.of(run).options.over(run.snapshot.document.file_options).member
    with tempfile.NamedTemporaryFile(prefix="unpacked-") as file:
        scratch = cast(BinaryIO, file)
        found = find_parts(input_of(run).sources(), member, run_limits(), scratch, on_progress)
        if any(part.offset is not None for part in found.parts):
            run.unpacked = copy_in(Path(file.name))
    run.file_set_data = msgspec.msgpack.encode(found)
    return found


def sources_of(run: Run) -> list[Source]:
    """One for each of the run's parts."""
    given = input_of(run).sources()
    if not run.file_set_data:  # it has not begun, or is of release 0.1.0
        return given
    found = msgspec.msgpack.decode(run.file_set_data, type=FileSet)
    return found.sources(given, run.unpacked.source() if run.unpacked else None)
