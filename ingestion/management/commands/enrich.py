"""`lookupsite enrich`: files through a pipeline, with no server."""

import os
import shutil
import stat
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from django.conf import settings

from ingestion.services.streams import EventStream, read_start, rejects_file
from lookupsite.common.limits import run_limits
from lookupsite.engine.documents.document import LookupRule
from lookupsite.engine.formats.compression import EXTENSIONS
from lookupsite.engine.formats.file_sets import opened_parts, sources_at
from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.formats.registry import RESULT_FORMATS
from lookupsite.engine.formats.source import Source
from lookupsite.engine.plan import Plan
from lookupsite.engine.runner.runner import Runner
from lookupsite.engine.runner.specs import make_run_spec
from lookupsite.engine.runner.summary import Summary
from lookupsite.engine.runner.totals import Groups, StoredTotals
from lookupsite.engine.runner.totals_files import totals_csv, totals_workbook
from lookupsite.errors import Refusal
from lookupsite.files.arguments import add_file_options, local_source
from lookupsite.files.direct_io import DirectWriter
from lookupsite.files.forms import file_options
from lookupsite.tenants.command import TenantCommand
from rules.models import Pipeline
from rules.services.plans import current_plan

_MISSES_SHOWN = 5
_MOST_THREADS = 8  # each takes as much memory as a worker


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
        start, is_stream = (
            read_start(sys.stdin.buffer, plan) if _may_stream(plan, options) else (b"", False)
        )
        if is_stream:
            self._stream(pipeline, start, options["rejects"])
            return
        if options["totals"] and not plan.totals:
            raise Refusal("The pipeline has no totals to write. Add them in its settings.")
        limits, out = run_limits(), options["output"]
        endings = [ending.lower() for ending in out.suffixes[-2:]] if out else []
        packing = next((name for name, end in EXTENSIONS.items() if [end] == endings[-1:]), None)
        named = "".join(endings[: -1 if packing else None][-1:]).removeprefix(".")
        format_ = options["format"] or (named if named in RESULT_FORMATS else None)
        reading = file_options(options).over(plan.document.file_options)
        with ExitStack() as stack, tempfile.TemporaryFile() as rejects:
            given = list(_given(options["files"], stack, start))
            sources, row_counts = stack.enter_context(opened_parts(given, reading.member, limits))
            writing = format_, options["raw"], options["compression"] or packing
            spec = make_run_spec(sources, reading, plan, limits, *writing, row_counts)
            with _delivering(out) as output:
                runner = Runner(sources, spec, plan, limits)
                threads = min(settings.CORES, _MOST_THREADS)
                summary = runner.write(output, rejects, self._show_progress, threads=threads)
            self._report(plan, summary)
            if summary.totals and options["totals"]:
                _write_totals(summary.totals, options["totals"], {"Pipeline": plan.document.name})
            if summary.rows_rejected:
                path = options["rejects"] or Path(
                    f"{out or Path(sources[0].name).stem}.rejects.csv"
                )
                _copy(rejects, path)
                self.stderr.write(f"The rejected rows are in {path}.")

    def _stream(self, pipeline: Pipeline, start: bytes, rejects: Path | None) -> None:
        path = rejects or Path("input.rejects.csv")
        with rejects_file(path, self.stderr.write) as reject:
            stream = EventStream(pipeline, sys.stdout.buffer, reject)
            with suppress(KeyboardInterrupt):  # the usual way to end a `tail -f`
                stream.follow(sys.stdin.buffer, start)
        self.stderr.write(stream.report())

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


def _write_totals(totals: StoredTotals, path: Path, about: dict[str, str]) -> None:
    groups = Groups.load(totals.groups)
    with _delivering(path) as file:
        if path.suffix.lower() == ".xlsx":
            file.write(totals_workbook(totals.by, totals, groups, about))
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


def _may_stream(plan: Plan, options: dict[str, Any]) -> bool:
    """From a pipe to standard output, with nothing asked that needs the whole input."""
    is_piped = list(map(str, options["files"])) == ["-"]
    return (
        is_piped
        and not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
        and not (options["output"] or options["compression"] or plan.splits_by_spend or plan.totals)
        and options["format"] in (None, "jsonl")
        and file_options(options).over(plan.document.file_options) == FileOptions()
    )


@contextmanager
def _delivering(path: Path | None) -> Iterator[BinaryIO]:
    """A file that reaches `path`, or standard output, only once it is whole."""
    if path is None or (path.exists() and not path.is_file()):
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
    with path.open("wb") if path else nullcontext(sys.stdout.buffer) as target:
        shutil.copyfileobj(file, target, 1 << 20)
