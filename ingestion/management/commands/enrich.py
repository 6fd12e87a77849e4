"""`lookupsite enrich`: files through a pipeline, with no server."""

import os
import shutil
import stat
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, cast

from django.conf import settings

from ingestion.services.streams import EventStream, ending_on_signals, read_start, rejects_file
from lookupsite.common.limits import run_limits
from lookupsite.engine.documents.document import LookupRule
from lookupsite.engine.formats.compression import EXTENSIONS
from lookupsite.engine.formats.file_sets import opened_parts, sources_at
from lookupsite.engine.formats.registry import RESULT_FORMATS
from lookupsite.engine.formats.source import Source
from lookupsite.engine.plan import Plan
from lookupsite.engine.runner.runner import Runner
from lookupsite.engine.runner.specs import make_run_spec
from lookupsite.engine.runner.summary import Summary
from lookupsite.engine.runner.totals import Groups, StoredTotals, Totals
from lookupsite.errors import Refusal
from lookupsite.files.arguments import add_file_options, local_source
from lookupsite.files.direct_io import DirectWriter
from lookupsite.files.forms import file_options
from lookupsite.tenants.command import TenantCommand
from rules.models import Pipeline
from rules.services.plans import current_plan

_MISSES_SHOWN = 5
_MOST_THREADS = 8  # each takes as much memory as a worker
_NOT_WRITTEN = ("xls", "xlsb", "xlsm", "ods", "mmdb", "zip", "tar", "tgz", "bz2", "xz")


class Command(TenantCommand):
    help = "Enrich a file, or several as one. Progress and counts go to standard error."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("pipeline", help="its name or its id")
        parser.add_argument(
            "files",
            nargs="+",
            type=Path,
            metavar="file",
            help="or a folder, a manifest, or - for standard input",
        )
        parser.add_argument("-o", "--output", type=Path, help="by default, standard output")
        parser.add_argument(
            "--format",
            choices=list(RESULT_FORMATS),
            help="by default, the output's extension or else the input's format",
        )
        parser.add_argument(
            "--compression",
            choices=list(EXTENSIONS),
            help="by default, from the output's extension",
        )
        parser.add_argument("--raw", action="store_true", help="put no apostrophe before formulas")
        parser.add_argument("--rejects", type=Path, help="where rows that cannot be read go")
        parser.add_argument("--totals", type=Path, help="where the totals go, as .csv or .xlsx")
        add_file_options(parser)

    def run(self, *args: Any, **options: Any) -> None:
        self.stderr.style_func = None
        plan = current_plan(pipeline := Pipeline.objects.find(options["pipeline"]))
        if options["totals"] and not plan.totals:
            raise Refusal("The pipeline has no totals to write. Add them in its settings.")
        limits, out = run_limits(), options["output"]
        endings = [ending.lower() for ending in out.suffixes[-2:]] if out else []
        packing = next((name for name, end in EXTENSIONS.items() if [end] == endings[-1:]), None)
        named = "".join(endings[: -1 if packing else None][-1:]).removeprefix(".")
        if named in _NOT_WRITTEN and not options["format"]:
            fix = f"End its name in {', '.join(RESULT_FORMATS)}, gz or zst."
            raise Refusal(f"A result cannot be written as .{named}. {fix}")
        format_ = options["format"] or (named if named in RESULT_FORMATS else None)
        reading = file_options(options).over(plan.document.file_options)
        compression = options["compression"] or packing
        start, spec = b"", None
        if _may_stream(plan, options["files"], out, format_):
            start, spec = read_start(sys.stdin.buffer, plan, reading, format_, compression)
        if spec:
            path = options["rejects"] or Path(f"{out or 'input'}.rejects.csv")
            totals = plan.totals if options["totals"] else None
            with _opened(out) as output, rejects_file(path, self.stderr.write) as reject:
                stream = EventStream(
                    pipeline, spec, output, reject, totals, reading.skip_footer or 0
                )
                self._stream(stream, start, options["totals"])
            return
        with ExitStack() as stack, tempfile.TemporaryFile() as rejects:
            given = list(_given(options["files"], stack, start))
            sources, found = stack.enter_context(opened_parts(given, reading.member, limits))
            writing = format_, options["raw"], compression
            spec = make_run_spec(
                sources, reading, plan, limits, *writing, found.row_counts, found.notices
            )
            with _delivering(out) as output:
                runner = Runner(sources, spec, plan, limits)
                threads = min(settings.CORES, _MOST_THREADS)
                summary = runner.write(output, rejects, self._show_progress, threads=threads)
            self._report(plan, summary)
            if summary.totals and options["totals"]:
                _write_totals(summary.totals, options["totals"], pipeline.name)
            if summary.rows_rejected:
                path = options["rejects"] or Path(
                    f"{out or Path(sources[0].name).stem}.rejects.csv"
                )
                _copy(rejects, path)
                self.stderr.write(f"The rejected rows are in {path}.")

    def _stream(self, stream: EventStream, start: bytes, totals_path: Path | None) -> None:
        totals = stream.totals and Totals(stream.totals)
        with ending_on_signals(sys.stdin.buffer):
            for plan, summary in stream.follow(sys.stdin.buffer, start):
                self._report(plan, summary)
                if totals and summary.totals:
                    totals.add_stored(summary.totals)
        if totals and totals_path:
            _write_totals(totals.stored(in_order=True), totals_path, stream.pipeline.name)

    def _show_progress(self, done: float) -> None:
        if self.stderr.isatty():
            self.stderr.write(f"{done:4.0%}\r", ending="")

    def _report(self, plan: Plan, summary: Summary) -> None:
        added = f"{summary.rows_added:,} added by splits, " * bool(summary.rows_added)
        lines = [
            f"{summary.rows_in:,} rows in, {added}{summary.rows_out:,} out, "
            f"{summary.rows_dropped:,} dropped, {summary.rows_rejected:,} rejected."
        ]
        for number, (rule, counts) in enumerate(
            zip(plan.document.rules, summary.rules, strict=True)
        ):
            names = (
                ("matched", "unmatched", "ambiguous")
                if isinstance(rule, LookupRule)
                else ("applied",)
            )
            said = ", ".join(f"{getattr(counts, name):,} {name}" for name in (*names, "skipped"))
            lines.append(f"{rule.name}: {said if rule.enabled else 'switched off'}.")
            misses = [miss for miss in summary.unmatched if miss.rule == number][:_MISSES_SHOWN]
            lines += [
                f"  {miss.rows:>11,}  {', '.join(map(repr, miss.values)):.200}" for miss in misses
            ]
        self.stderr.write("\n".join([*lines, *summary.notices]))


def _write_totals(totals: StoredTotals, path: Path, pipeline: str) -> None:
    # XlsxWriter is slow to import, and most commands write no workbook.
    from lookupsite.engine.runner.totals_files import totals_csv, totals_workbook

    groups = Groups.load(totals.groups)
    with _delivering(path) as file:
        if path.suffix.lower() == ".xlsx":
            file.write(totals_workbook(totals.by, totals, groups, {"Pipeline": pipeline}))
        else:
            file.write(totals_csv(totals.by, totals.sum, groups))


def _given(paths: list[Path], stack: ExitStack, start: bytes) -> Iterator[Source]:
    for path in paths:
        is_pipe = str(path) == "-" or not (path.is_file() or path.is_dir())
        yield from (
            [stack.enter_context(local_source(path, start if str(path) == "-" else b""))]
            if is_pipe
            else sources_at(path)
        )


def _may_stream(plan: Plan, files: list[Path], out: Path | None, format_: str | None) -> bool:
    """A split by spend needs the whole input first, and so do the columns of a table.

    A file is replaced only by a whole result, since the pipe may be reading from it.
    """
    return (
        list(map(str, files)) == ["-"]
        and not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
        and _is_outlet(out)
        and not plan.splits_by_spend
        and format_ in (None, "jsonl")
    )


def _is_outlet(path: Path | None) -> bool:
    """Standard output, a named pipe or a device, which is written to and not replaced."""
    return path is None or (path.exists() and not path.is_file())


@contextmanager
def _delivering(path: Path | None) -> Iterator[BinaryIO]:
    """A file that reaches `path`, or standard output, only once it is whole."""
    if path is None or _is_outlet(path):
        with tempfile.TemporaryFile() as file:
            yield file
            _copy(file, path)
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".enriching-", dir=path.parent) as folder:
        partial = Path(folder, path.name)
        with DirectWriter(os.open(partial, os.O_WRONLY | os.O_CREAT, 0o666)) as direct:
            yield cast(BinaryIO, direct)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)


def _copy(file: BinaryIO, path: Path | None) -> None:
    file.seek(0)
    with _opened(path) as target:
        shutil.copyfileobj(file, target, 1 << 20)


def _opened(path: Path | None) -> AbstractContextManager[BinaryIO]:
    return path.open("wb") if path else nullcontext(sys.stdout.buffer)
