"""Enriching JSON Lines as they come down a pipe.

Each batch of lines is a small run, on the rules and versions of that moment.
"""

import codecs
import csv
import dataclasses
import fcntl
import io
import os
import select
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, groupby
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from lookupsite.common.limits import run_limits
from lookupsite.engine.documents.document import TotalsSpec
from lookupsite.engine.formats.blocks import Reject
from lookupsite.engine.formats.encodings import UTF8, to_text
from lookupsite.engine.formats.notes import Notes
from lookupsite.engine.formats.options import NONE, FileOptions
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.formats.source import Source
from lookupsite.engine.formats.text import skip_last_lines
from lookupsite.engine.limits import LineFault
from lookupsite.engine.plan import Plan
from lookupsite.engine.runner.reports import Assignment, Report
from lookupsite.engine.runner.runner import Runner
from lookupsite.engine.runner.specs import RunSpec, make_run_spec
from lookupsite.engine.runner.summary import Summary, summarize
from lookupsite.engine.steps.base import Counts
from rules.models import Pipeline
from rules.services.plans import current_plan

_BATCH_BYTES, _PIPE_BYTES = 4 << 20, 1 << 20


def read_start(
    pipe: BinaryIO, plan: Plan, options: FileOptions, format_: str | None, compression: str | None
) -> tuple[bytes, RunSpec | None]:
    """As little of the input as shows whether it is JSON Lines, and if so, how to run them."""
    limits = run_limits()
    marks = [] if options.comment == NONE else [options.comment] if options.comment else ["#", "//"]
    start, line = _next_record(pipe, limits.record_bytes, tuple(map(str.encode, marks)))
    try:
        msgspec.json.decode(to_text(line, options.encoding), type=dict[str, msgspec.Raw])
    except (ValueError, RecursionError):
        return start, None

    def spec_of(text: bytes) -> RunSpec:
        whole = replace(options, skip_footer=0)  # the end is yet to come
        return make_run_spec([_source(text)], whole, plan, limits, format_, False, compression)

    spec = spec_of(start)
    if spec.layout.records and not options.records:  # one event can look like a whole document
        more, line = _next_record(pipe, limits.record_bytes, ())
        if not line:
            return start + more, None
        spec = spec_of(start := start + more)
    if not format_of(spec.layout).is_nested:
        return start, None
    layout = replace(spec.layout, start=0, lines=0, encoding=spec.layout.encoding or UTF8)
    return start, replace(spec, parts=[layout])


@dataclasses.dataclass
class EventStream:
    """A line that cannot be read goes to `reject`, and the stream goes on."""

    pipeline: Pipeline
    spec: RunSpec
    output: BinaryIO
    reject: Callable[[Reject], object]
    totals: TotalsSpec | None  # they must stay the same throughout, whatever the pipeline's become
    skip_footer: int = 0

    def follow(self, pipe: BinaryIO, start: bytes) -> Iterator[tuple[Plan, Summary]]:
        """Gives a summary whenever the pipeline has been edited, and at the end."""
        with suppress(AttributeError, OSError):  # a roomier pipe gives fewer and larger batches
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        for _, stretch in groupby(self._reports(pipe, start), lambda each: each[0].document):
            plan, before, first = next(stretch)
            later = (report for *_, report in stretch)  # noqa: B031
            reports = chain([_report_of(plan, lines=before), first], later)
            yield plan, summarize(plan, self.spec, reports)

    def _reports(self, pipe: BinaryIO, start: bytes) -> Iterator[tuple[Plan, int, Report]]:
        """Each with its plan, and the number of lines before it."""
        before = 0
        for batch, notes in self._batches(pipe, start):
            plan = current_plan(self.pipeline)
            plan.check_takes_events()
            plan = dataclasses.replace(plan, document=replace(plan.document, totals=self.totals))
            for report in self._enrich(plan, batch, before) if batch else ():
                yield plan, before, report
                before += report.lines
            if notes:
                yield plan, before, _report_of(plan, notes=notes)

    def _batches(self, pipe: BinaryIO, start: bytes) -> Iterator[tuple[bytes, Notes]]:
        """The whole lines that have arrived, less those that may be the footer."""
        limits, held = run_limits(), bytearray(start.removeprefix(codecs.BOM_UTF8))
        lines = 0
        while True:
            whole = bytes(held[: held.rfind(b"\n") + 1])
            if len(held) - len(whole) > limits.record_bytes:
                raise limits.oversized_record(lines + whole.count(b"\n") + 1)
            if batch := self._without_footer(whole, {}):
                yield batch, {}
                lines += batch.count(b"\n")
                del held[: len(batch)]
            if not (piece := _arrived(pipe)):
                break
            held += piece
        notes: Notes = {}
        if held:
            yield self._without_footer(bytes(held), notes), notes

    def _without_footer(self, text: bytes, notes: Notes) -> bytes:
        if not self.skip_footer:
            return text
        layout = replace(self.spec.layout, skip_footer=self.skip_footer)
        return text[: len(text) - skip_last_lines(layout, notes, text, is_whole=True)]

    def _enrich(self, plan: Plan, batch: bytes, before: int) -> Iterator[Report]:
        runner = Runner([_source(batch)], self.spec, plan, run_limits())

        def enrich(chunk: Assignment) -> tuple[Report, tuple[io.BytesIO, io.BytesIO]]:
            files = io.BytesIO(), io.BytesIO()
            return runner.enrich_chunk(chunk, *files, float), files

        try:
            [report], [(result, rejects)] = runner.run(runner.chunks(len(batch)), enrich)
        except LineFault as fault:
            if len(lines := batch.splitlines(keepends=True)) > 1:  # halve it, to find the bad ones
                half = len(lines) // 2
                yield from self._enrich(plan, b"".join(lines[:half]), before)
                yield from self._enrich(plan, b"".join(lines[half:]), before + half)
            else:
                text = batch.strip().decode(errors="backslashreplace")
                self.reject(Reject(before + 1, fault.problem, text))
                yield _report_of(plan, rows_rejected=1, lines=1)
            return
        self.output.write(result.getbuffer())
        self.output.flush()
        for some in rejects.getvalue().splitlines():
            for each in msgspec.json.decode(some, type=list[Reject]):
                self.reject(replace(each, line=before + each.line))
        yield report


@contextmanager
def ending_on_signals(pipe: BinaryIO) -> Iterator[None]:
    """Ctrl-C or SIGTERM ends the input, so that no batch is cut short. A second one is as usual."""
    usual = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def end(*_: object) -> None:
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), pipe.fileno())
        restore()

    for number in usual:
        signal.signal(number, end)
    try:
        yield
    finally:
        restore()


@contextmanager
def rejects_file(path: Path, warn: Callable[[str], object]) -> Iterator[Callable[[Reject], None]]:
    """Gives what writes a rejected line. The file is made when the first one comes."""
    with ExitStack() as stack:
        writer = None

        def write(reject: Reject) -> None:
            nonlocal writer
            if writer is None:
                file = stack.enter_context(path.open("w", 1, "utf-8", newline=""))
                (writer := csv.writer(file, lineterminator="\n")).writerow(
                    ["line", "reason", "text"]
                )
                warn(f"Line {reject.line}: {reject.reason} The rejected rows are in {path}.")
            writer.writerow([reject.line, reject.reason, reject.text])

        yield write


def _report_of(
    plan: Plan, notes: Notes | None = None, rows_rejected: int = 0, lines: int = 0
) -> Report:
    """Of lines that no rule saw."""
    rules = [Counts(rule.name) for rule in plan.document.rules]
    return Report(
        rules=rules, notes=notes or {}, rows_rejected=rows_rejected, lines=lines, lacks_weight=True
    )


def _source(text: bytes) -> Source:
    return Source("input", len(text), lambda: io.BytesIO(text))


def _arrived(pipe: BinaryIO) -> bytearray:
    """Waits for the first bytes only. It is empty at the end of the input."""
    held = bytearray()
    while piece := pipe.read1(_PIPE_BYTES):  # type: ignore[attr-defined]
        held += piece
        if len(held) >= _BATCH_BYTES or not select.select([pipe], [], [], 0)[0]:
            break
    return held


def _next_record(pipe: BinaryIO, most: int, marks: tuple[bytes, ...]) -> tuple[bytes, bytes]:
    """All that was read, and its last line: the first that is not blank or a comment."""
    passed = bytearray()
    while True:
        passed += (line := pipe.readline(most))
        text = line.removeprefix(codecs.BOM_UTF8)
        if not (text.isspace() or text.startswith(marks)) or len(passed) > most:
            return bytes(passed), text
