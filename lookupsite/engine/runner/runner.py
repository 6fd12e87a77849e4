"""The loop of a run: enrich the chunks, check them against each other, and redo the wrong ones."""

import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.plan import Plan
from lookupsite.engine.runner.chunks import plan_chunks
from lookupsite.engine.runner.enricher import ChunkEnricher
from lookupsite.engine.runner.inputs import RunInput
from lookupsite.engine.runner.reports import Assignment, Report
from lookupsite.engine.runner.review import review
from lookupsite.engine.runner.specs import RunSpec
from lookupsite.engine.runner.summary import Summary, ending, summarize, write_rejects

Files = TypeVar("Files")
_WHOLE, _THREAD_CHUNK_BYTES = 1 << 62, 128 << 20


class Runner:
    """Puts a run's parts through a plan. Data that cannot be read raises a `Refusal`.

    For example:
        spec = make_run_spec(sources, FileOptions(), plan, limits)
        summary = Runner(sources, spec, plan, limits).write(output, rejects)
    """

    def __init__(self, sources: Sequence[Source], spec: RunSpec, plan: Plan, limits: Limits):
        self.spec, self.plan = spec, plan.at()
        self.input = RunInput(sources, spec, limits)
        self.pass_count = 1 + len(plan.splits_by_spend)  # how often each chunk is read

    def chunks(self, chunk_bytes: int, workers: int | None = None) -> list[Assignment]:
        return plan_chunks(self.input, chunk_bytes, workers)

    def enrich_chunk(
        self,
        chunk: Assignment,
        output: BinaryIO,
        rejects: BinaryIO,
        on_progress: Callable[[float], object],
    ) -> Report:
        """`on_progress` is given the share of all its passes that the chunk has done."""

        def advance(share: float) -> None:
            on_progress((len(chunk.spend) + share) / self.pass_count)

        return ChunkEnricher(self.input, self.plan, chunk, advance).run(output, rejects)

    def run(
        self,
        chunks: Sequence[Assignment],
        enrich: Callable[[Assignment], tuple[Report, Files]],
        map_: Callable[..., Iterable[tuple[Report, Files]]] = map,
    ) -> tuple[list[Report], list[Files]]:
        """Call `enrich` for each chunk until all agree, and give what each last wrote.

        Workers that share a run go round this loop as jobs: one for each chunk, then `review`.
        """
        chunks, todo, done = list(chunks), dict(enumerate(chunks)), {}
        while todo:
            for number, result in zip(todo, map_(enrich, todo.values()), strict=True):
                chunks[number], done[number] = todo[number], result
            reports = [report for report, _ in done.values()]
            todo = review(self.spec, chunks, reports)
        return reports, [files for _, files in done.values()]

    def write(
        self,
        output: BinaryIO,
        rejects: BinaryIO,
        on_progress: Callable[[float], object] = float,
        chunk_bytes: int = _WHOLE,
        threads: int = 1,
    ) -> Summary:
        """Do the whole run in this process. `output` must be empty and seekable."""
        # A whole text file has three threads anyway, and its result needs no joining.
        is_text = all(each.is_text for each in self.spec.formats)
        if any(each.loads_whole for each in self.spec.formats) or (is_text and threads <= 3):
            threads = 1
        if threads > 1:
            chunks = self.chunks(min(chunk_bytes, _THREAD_CHUNK_BYTES), threads)
        else:
            chunks = self.chunks(chunk_bytes)
        shares: dict[tuple[int, int | None], float] = {}
        is_ending = threading.Event()

        def advance(chunk: Assignment, share: float) -> None:
            if is_ending.is_set():  # another chunk failed, or the user interrupted
                raise CancelledError
            shares[chunk.part, chunk.stop] = share
            on_progress(min(1.0, sum(list(shares.values())) / len(chunks)))

        def enrich(chunk: Assignment) -> tuple[Report, Path]:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            is_first = chunk.is_first and chunk.part == self.spec.filled[0]  # written in place
            if is_first and output.tell():  # only then: ext4 is slow to close a file once emptied
                output.truncate(output.seek(0))
            opened = nullcontext(output) if is_first else (folder / "output").open("wb")
            with opened as piece, (folder / "rejects").open("wb") as aside:
                return self.enrich_chunk(chunk, piece, aside, partial(advance, chunk)), folder

        with tempfile.TemporaryDirectory(prefix="chunks-") as scratch:
            with ThreadPoolExecutor(threads) as pool:
                try:
                    reports, folders = self.run(chunks, enrich, pool.map if threads > 1 else map)
                finally:
                    is_ending.set()
            for folder in folders[1:]:
                with (folder / "output").open("rb") as piece:
                    shutil.copyfileobj(piece, output, 1 << 20)
                (folder / "output").unlink()
            output.write(ending(self.spec, reports))
            write_rejects(
                self.spec, reports, lambda n: (folders[n] / "rejects").open("rb"), rejects
            )
        return summarize(self.plan, self.spec, reports)
