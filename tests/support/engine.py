"""The reader, the engine and the chunks, with no site around them."""

import csv
import io
import json
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from lookupsite.engine.columns import arrays
from lookupsite.engine.documents.parser import parse_document
from lookupsite.engine.events import enrich_events
from lookupsite.engine.formats import window
from lookupsite.engine.formats.options import Expected, FileOptions
from lookupsite.engine.formats.reader import inspect_file, read_rows
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.matching.version_table import VersionTable
from lookupsite.engine.plan import compile_plan, resolve_document
from lookupsite.engine.runner.runner import Runner
from lookupsite.engine.runner.specs import make_run_spec
from lookupsite.engine.runner.summary import Summary
from lookupsite.engine.tables.table import Table
from lookupsite.engine.values.types import TableColumn

LIMITS = Limits()
MARK = {"name": "mark", "type": "set", "field": "mark", "value": "x"}


def seeded(examples):
    from hypothesis import HealthCheck, settings  # slow to import, and each costly case starts anew
    from hypothesis.internal.conjecture import providers

    # It would also draw the constants of whichever of our modules earlier tests had imported, so
    # the same seed would give other examples each time.
    mock.patch.object(providers, "_get_local_constants", providers.Constants).start()
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def source_of(content, name="file"):
    content = content.encode() if isinstance(content, str) else content
    return Source(name, len(content), lambda: io.BytesIO(content))


def read(content, name="file", limits=LIMITS, key=None, **options):
    """The names, then each row. With a `key`, as a lookup reads them."""
    source = source_of(content, name)
    layout = inspect_file(
        source,
        FileOptions(**options),
        limits,
        Expected.columns(key) if key is not None else Expected(),
    )
    batches = list(read_rows(source, layout, limits))
    names = list(batches[-1].cells) if batches else layout.names
    columns = ([cells.to_pylist() for cells in batch.cells.values()] for batch in batches)
    return [names, *(list(row) for batch in columns for row in zip(*batch, strict=True))]


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(files, compression=""):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data := content.encode() if isinstance(content, str) else content)
            archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


def rows_of(content, delimiter=","):
    return list(
        csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), delimiter=delimiter)
    )


def table_of(rows, empty_values=(), **types):
    """From CSV text or rows, the names first. A type may come with its spelling, as a pair."""
    names, *rows = rows_of(rows.encode()) if isinstance(rows, str) else rows
    described = [types.get(name, "text") for name in names]
    columns = [
        TableColumn(name, *([type_] if isinstance(type_, str) else type_), is_chosen=True)
        for name, type_ in zip(names, described, strict=True)
    ]
    cells = [arrays.texts(row[n] for row in rows) for n in range(len(names))]
    return Table(columns, cells, empty_values)


def lookup(op="exact", *, table="t", default=None, pick="best", **match):
    """Field `in` against column `k`, and column `v` into field `out`."""
    return {
        "name": "r",
        "lookup": table,
        "pick": pick,
        "match": [{"field": "in", "column": "k", "op": op} | match],
        "output": [{"field": "out", "column": "v", "default": default}],
    }


def plan_of(*rules, t=None, tables=None, **document):
    known = {"t": t} | (tables or {})
    known = {
        name: table_of(each) if isinstance(each, str) else each for name, each in known.items()
    }

    def find(rule):
        return VersionTable(rule.lookup, 1, known[rule.lookup])

    parsed = parse_document({"name": "p", "rules": list(rules)} | document)
    return compile_plan(resolve_document(parsed, find), find)


def events(plan, sent):
    return json.loads(enrich_events(plan, json.dumps(sent).encode(), False, LIMITS).body)


@dataclass
class Result:
    content: bytes
    rejects: bytes
    summary: Summary
    redone: int

    def column(self, name="out", delimiter=","):
        names, *rows = rows_of(self.content, delimiter)
        return [row[names.index(name)] for row in rows]


def run(
    plan,
    content,
    name="file",
    *,
    chunk=1 << 30,
    block=1 << 16,
    format=None,
    limits=LIMITS,
    **options,
):
    """The steps that workers take, one after another."""
    with tempfile.NamedTemporaryFile(buffering=0) as file:  # a file on disk is mapped, not read
        file.write(content.encode() if isinstance(content, str) else content)
        source = Source.at(Path(file.name), name)
        return run_parts(plan, [source], FileOptions(**options), chunk, block, format, limits)


def run_parts(
    plan, sources, options=None, chunk=1 << 30, block=1 << 16, format=None, limits=LIMITS, **choices
):
    runner = Runner(
        sources,
        make_run_spec(sources, options or FileOptions(), plan, limits, format, **choices),
        plan,
        limits,
    )
    count, real = len(runner.chunks(chunk)), runner.enrich_chunk
    redone, output, rejects = -count, io.BytesIO(), io.BytesIO()

    def enrich_chunk(*args):
        nonlocal redone
        redone += 1
        assert redone <= (count + 3) ** 2
        with mock.patch.object(window, "BLOCK_BYTES", block):
            return real(*args)

    runner.enrich_chunk = enrich_chunk
    summary = runner.write(output, rejects, chunk_bytes=chunk)
    return Result(output.getvalue(), rejects.getvalue(), summary, redone)
