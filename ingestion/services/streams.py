"""Enriching JSON Lines as they come down a pipe, each batch with the versions of that moment."""

import csv
import io
import select
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from lookupsite.common.limits import run_limits
from lookupsite.engine.documents.field_names import expected_by
from lookupsite.engine.events import enrich_events
from lookupsite.engine.formats.blocks import Reject
from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.formats.reader import inspect_file
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import LineFault
from lookupsite.engine.plan import Plan
from lookupsite.engine.steps.base import Counts
from rules.models import Pipeline
from rules.services.plans import current_plan

_BATCH_BYTES = 1 << 20


def read_start(pipe: BinaryIO, plan: Plan) -> tuple[bytes, bool]:
    """As little of the input as shows whether it is JSON Lines, and whether it is."""
    limits = run_limits()
    start = _next_line(pipe, limits.record_bytes)
    try:
        msgspec.json.decode(start.removeprefix(b"\xef\xbb\xbf"), type=dict[str, msgspec.Raw])
    except (ValueError, RecursionError):
        return start, False
    source = Source("input", len(start), lambda: io.BytesIO(start))
    layout = inspect_file(
        source, FileOptions(), limits, expected_by(plan.document, plan.input_fields)
    )
    if not (layout.records or layout.is_dictionary):
        return start, True
    more = _next_line(pipe, limits.record_bytes)  # with none, it is a document that holds records
    return start + more, bool(more.strip())


class EventStream:
    """A line that cannot be read goes to `reject`, and the stream goes on."""

    def __init__(
        self, pipeline: Pipeline, output: BinaryIO, reject: Callable[[Reject], object]
    ) -> None:
        self._pipeline, self._output, self._reject = pipeline, output, reject
        self._limits = run_limits()
        self.read = self.written = self.rejected = 0
        self.counts: dict[str, Counts] = {}

    def follow(self, pipe: BinaryIO, start: bytes) -> None:
        line = 1
        for batch in self._batches(pipe, start):
            self._enrich(current_plan(self._pipeline), batch, line)
            self._output.flush()
            line += batch.count(b"\n")

    def report(self) -> str:
        lines = [f"{self.read:,} rows in, {self.written:,} out, {self.rejected:,} rejected."]
        for each in self.counts.values():
            found = f"{each.matched:,} matched, {each.unmatched:,} unmatched"
            said = found if each.matched or each.unmatched else f"{each.applied:,} applied"
            lines.append(f"{each.name}: {said}, {each.skipped:,} skipped.")
        return "\n".join(lines)

    def _batches(self, pipe: BinaryIO, start: bytes) -> Iterator[bytes]:
        """The whole lines that have arrived, without waiting for more."""
        yield start
        held = bytearray()
        while piece := pipe.read1(_BATCH_BYTES):  # type: ignore[attr-defined]
            held += piece
            if len(held) < _BATCH_BYTES and select.select([pipe], [], [], 0)[0]:
                continue
            if end := held.rfind(b"\n") + 1:
                yield bytes(held[:end])
                del held[:end]
            elif len(held) > self._limits.record_bytes:
                raise self._limits.oversized_record(self.read + 1)
        if held:
            yield bytes(held)

    def _enrich(self, plan: Plan, batch: bytes, line: int) -> None:
        try:
            enriched = enrich_events(plan, batch, True, self._limits)
        except LineFault as fault:
            if len(lines := batch.splitlines(keepends=True)) > 1:  # halve it, to find the bad ones
                half = len(lines) // 2
                self._enrich(plan, b"".join(lines[:half]), line)
                self._enrich(plan, b"".join(lines[half:]), line + half)
                return
            self.read, self.rejected = self.read + 1, self.rejected + 1
            self._reject(
                Reject(line, fault.problem, batch.strip().decode(errors="backslashreplace"))
            )
            return
        self._output.write(enriched.body)
        self.read += enriched.records
        self.written += enriched.body.count(b"\n")
        for counts in enriched.counts:
            self.counts.setdefault(counts.name, Counts(counts.name)).add(counts)


@contextmanager
def rejects_file(path: Path, warn: Callable[[str], object]) -> Iterator[Callable[[Reject], None]]:
    """Gives what writes a rejected line. The file is made when the first one comes."""
    with ExitStack() as stack:
        writer = None

        def write(reject: Reject) -> None:
            nonlocal writer
            if writer is None:
                file = stack.enter_context(path.open("w", 1, "utf-8", newline=""))
                (writer := csv.writer(file, lineterminator="\n")).writerow(Reject.__struct_fields__)
                warn(f"Line {reject.line}: {reject.reason} The rejected rows are in {path}.")
            writer.writerow(msgspec.structs.astuple(reject))

        yield write


def _next_line(pipe: BinaryIO, most: int) -> bytes:
    """With any blank lines before it."""
    blank = bytearray()
    while (line := pipe.readline(most)).isspace() and len(blank) < most:
        blank += line
    return bytes(blank) + line
