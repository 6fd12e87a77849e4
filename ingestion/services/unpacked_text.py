"""A copy of a large compressed or UTF-16 part's text, which can be read from any position.

The part itself can be read only from its start. A job makes the copy when the run's rows are first
looked at, as numbered zstd files in the run's folder. Each can be used as soon as it is there.
"""

import time
from contextlib import closing

import pyarrow as pa

from ingestion.models import Run
from ingestion.services.results import spec_of
from ingestion.services.runs import sources_of
from lookupsite.common.limits import run_limits
from lookupsite.engine.formats.source import SeekableReader, Source
from lookupsite.engine.runner.inputs import RunInput
from lookupsite.engine.runner.parts import Part
from lookupsite.engine.runner.summary import Summary
from lookupsite.errors import Conflict
from lookupsite.files import store
from lookupsite.jobs.attempts import Attempt
from lookupsite.jobs.queue import enqueue_once

SEGMENT_BYTES = 32 << 20  # of text in each file but the last, which has less
# How much text is unpacked in about a third of a second.
REACH_BYTES = 128 << 20
WAIT_SECONDS = 0.5  # for the job to catch up with a request
_SLOWER = {"bzip2": 16, "xz": 4}


class NotUnpackedYet(Conflict):
    def __init__(self) -> None:
        problem = "The run's file is still being unpacked as far as that row."
        super().__init__(f"{problem} Try again in a moment.", "preparing")


def copy_for(run: Run, summary: Summary, number: int, part: Part, position: int) -> Source | None:
    """None if that position of the part is near enough to unpack up to it."""
    reach = REACH_BYTES // _SLOWER.get(part.layout.compression or "", 1)
    size = summary.parts[number].end if summary.parts else 0
    if (size or position) > reach and not _is_stored(run, number, size or position):
        _queue(run, number, part.source.size)
    if position <= reach:
        return None
    size = size or part.limits.file_bytes  # which runs of release 0.1.0 did not note
    return Source(part.source.name, size, lambda: _Segments(run, number, size).buffered())


def make_copy(attempt: Attempt, run: Run, number: int) -> None:
    part = RunInput(sources_of(run), spec_of(run), run_limits()).part(number)
    position = 0
    with closing(part.text(SEGMENT_BYTES)) as segments:
        for text in segments:
            if not _is_stored(run, number, position):
                with store.create(key := _key(run, number, position)) as file:
                    file.write(pa.compress(text, "zstd"))
                if not Run.objects.filter(id=run.id, input__isnull=False).exists():
                    store.delete(key)  # the run's folder may have been cleared already
                    return
            position += len(text)
            attempt.progress(0)
    files = store.backend().sizes(run.folder)
    size = sum(size for key, size in files if key.startswith(f"{run.folder}/text-"))
    Run.objects.filter(id=run.id).update(text_bytes=size)


def _queue(run: Run, number: int, size: int) -> None:
    enqueue_once("runs.unpack", f"{run.id}/{number}", {"run": run.id, "part": number}, size=size)


def _key(run: Run, number: int, position: int) -> str:
    return f"{run.folder}/text-{number}-{position // SEGMENT_BYTES}.zst"


def _is_stored(run: Run, number: int, position: int) -> bool:
    try:
        store.source(_key(run, number, position))
    except FileNotFoundError:
        return False
    return True


class _Segments(SeekableReader):
    def __init__(self, run: Run, number: int, size: int) -> None:
        super().__init__(size)
        self._run, self._number = run, number
        self._key, self._text = "", memoryview(b"")
        self._deadline = time.monotonic() + WAIT_SECONDS

    def fill(self, buffer: memoryview) -> int:
        if (key := _key(self._run, self._number, self.position)) != self._key:
            packed = pa.BufferReader(self._wait_for(key))
            text = pa.CompressedInputStream(packed, "zstd").read_buffer(SEGMENT_BYTES)
            self._key, self._text = key, memoryview(text).cast("B")
        found = self._text[self.position % SEGMENT_BYTES :][: len(buffer)]
        buffer[: len(found)] = found
        return len(found)

    def _wait_for(self, key: str) -> bytes:
        while not _is_stored(self._run, self._number, self.position):
            _queue(self._run, self._number, self.size)
            if time.monotonic() > self._deadline:
                raise NotUnpackedYet
            time.sleep(WAIT_SECONDS / 10)
        return store.read(key)
