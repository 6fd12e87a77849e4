"""Small inputs that could take gigabytes, or hours. Run one with `python -m`, and its name."""

import gzip
import io
import json
import os
import random
import resource
import sys
import zipfile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

MB = 1 << 20
LONG = "a" * 32_000


class Case(NamedTuple):
    content: bytes
    name: str = ""  # of a file. With none, it is a request's events.
    cells: tuple[str, ...] = ("a",)  # of the table
    op: str = "exact"
    value: str = "v"  # that each of the table's rows gives
    format: str | None = None
    pick: str = "best"
    outputs: int = 1

    def rule(self, lookup="t"):
        return {
            "name": "r",
            "lookup": lookup,
            "pick": self.pick,
            "match": [{"field": "in", "column": "k", "op": self.op}],
            "output": [{"field": f"out{n}", "column": "v"} for n in range(self.outputs)],
        }

    def rows(self):
        return [("k", "v"), *((cell, self.value) for cell in self.cells)]


def events(values):
    return json.dumps([{"in": value} for value in values]).encode()


def parquet(column, **options):
    options = {"compression": "zstd", "store_schema": False, "row_group_size": 1 << 30} | options
    pq.write_table(pa.table({"in": column}), out := io.BytesIO(), **options)
    return Case(out.getvalue(), "a.parquet")


def repeated(value, times):
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int32), [value])


def in_pieces(times, **options):
    piece = pa.array(["a" * 100_000] * 100)
    return parquet(pa.chunked_array([piece] * (times // 100)), use_dictionary=False, **options)


def workbook(cells, style=None):
    with xlsxwriter.Workbook(out := io.BytesIO(), {"in_memory": True}) as book:
        sheet, style = book.add_worksheet(), style and book.add_format({"num_format": style})
        for row, column, value in [(0, 0, "in"), (1, 0, "a"), *cells]:
            sheet.write(row, column, value, style)
    return Case(out.getvalue(), "a.xlsx")


def repeated_ods_rows():
    space = "urn:oasis:names:tc:opendocument:xmlns"
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content xmlns:office="{space}:office:1.0" '
            f'xmlns:table="{space}:table:1.0"><table:table table:name="s">'
            '<table:table-row table:number-rows-repeated="100000"><table:table-cell '
            f'office:value-type="string" office:string-value="{"a" * 30_000}"/></table:table-row>'
            "</table:table></office:document-content>",
        )
    return Case(out.getvalue(), "a.ods")


def runs_of_a(count):
    return tuple("a" * size for size in range(1, count + 1))


def huge_cell(content, name="", **more):
    return Case(content, name, value="v" * (MB - 10), **more)


def numbered(count):
    return [f"a{n}" for n in range(count)]


def after_long_lines(head, long, short):
    return gzip.compress(head + long * 2000 + short * 12_000_000, 1)


def noise(size):
    return "".join(random.Random(1).choices([chr(n) for n in range(33, 127)], k=size))


CASES = {
    "parquet value": lambda: parquet(repeated("a" * 100_000, 10_000)),
    "parquet shared starts": lambda: in_pieces(10_000, column_encoding="DELTA_BYTE_ARRAY"),
    "parquet packed": lambda: in_pieces(10_000, write_batch_size=100),
    "parquet list": lambda: parquet(
        pa.ListArray.from_arrays([0, 10_000], repeated("a" * 100_000, 10_000))
    ),
    "parquet long list": lambda: parquet(
        pa.ListArray.from_arrays([0, 20_000_000], np.zeros(20_000_000, np.int8))
    ),
    "workbook stray cell": lambda: workbook([(1_048_575, 90, "x")]),
    "workbook last row": lambda: workbook([(1_048_575, 0, "x")]),
    "workbook shared string": lambda: workbook((n, 0, LONG) for n in range(2, 60_000)),
    "workbook nearly too large": lambda: workbook((n, 0, LONG) for n in range(2, 9000)),
    "workbook formats": lambda: workbook(((1_048_575, n, None) for n in range(3000)), "00000"),
    "workbook repeated rows": repeated_ods_rows,
    "key_in_input": lambda: Case(events(["a" * 100_000]), "", runs_of_a(100), "key_in_input"),
    "key_in_input long": lambda: Case(events(["a" * 10**6]), "", runs_of_a(3000), "key_in_input"),
    "key_contains_input": lambda: Case(
        events(runs_of_a(1000)), "", ("a" * 10**6,), "key_contains_input"
    ),
    "key_contains_input long": lambda: Case(
        events([noise(10**6), noise(999_999)[::-1]]), "", (noise(10**6),), "key_contains_input"
    ),
    "wildcard end": lambda: Case(events(["a" * 10**6]), "", (f"*{'a?' * 50_000}b",), "wildcard"),
    "wildcard middle": lambda: Case(
        events(["b" + "a" * 10**6]), "", (f"*{'a?' * 50_000}b*",), "wildcard"
    ),
    "wildcards that all fit": lambda: Case(
        events(numbered(100_000)), "", tuple("*" * n for n in range(1, 1000)), "wildcard"
    ),
    "regexes that all match": lambda: Case(
        events(numbered(20_000)), "", tuple(f"a|b{n}" for n in range(600)), "regex"
    ),
    "huge cell": lambda: huge_cell(events(["a"] * 900)),
    "huge cell nearly too often": lambda: huge_cell(events(["a"] * 63)),
    "huge cell by prefix": lambda: huge_cell(events(numbered(900)), op="prefix"),
    "huge cell in lists": lambda: huge_cell(events(numbered(900)), op="prefix", pick="all"),
    "huge cell in many fields": lambda: huge_cell(events(["a"]), outputs=900),
    "huge cell to csv": lambda: huge_cell(b"in\n" + b"a\n" * 900, "a.csv"),
    "huge cell to jsonl": lambda: huge_cell(b"in\n" + b"a\n" * 900, "a.csv", format="jsonl"),
    "huge cell to parquet": lambda: huge_cell(b"in\n" + b"a\n" * 900, "a.csv", format="parquet"),
    "long lists": lambda: Case(events([n, *[1] * 330_000] for n in range(32))),
    "lists nearly too long": lambda: Case(events([n, *[1] * 330_000] for n in range(9))),
    "empty events": lambda: Case(b"[" + b"{}," * 10**7 + b"{}]"),
    "most events": lambda: Case(events(["a"] * 500_000), outputs=10),
    "many keys": lambda: Case(b"{" + b'"":0,' * 6_000_000 + b'"in":"a"}'),
    "short records": lambda: Case(
        after_long_lines(b"", b'{"in":"%s"}\n' % (b"a" * 500), b"{}\n"), "a.jsonl.gz"
    ),
    "short rows": lambda: Case(after_long_lines(b"in\n", b"a" * 500 + b"\n", b"a\n"), "a.csv.gz"),
}


def try_case(case):
    from lookupsite.engine.events import enrich_events
    from lookupsite.engine.formats.options import FileOptions
    from lookupsite.engine.runner.runner import Runner
    from lookupsite.engine.runner.specs import make_run_spec
    from tests.support.engine import LIMITS, plan_of, source_of, table_of

    plan = plan_of(case.rule(), t=table_of(case.rows()))
    if not case.name:
        return enrich_events(plan, case.content, False, LIMITS).records
    sources = [source_of(case.content, case.name)]
    spec = make_run_spec(sources, FileOptions(), plan, LIMITS, case.format)
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        return Runner(sources, spec, plan, LIMITS).write(nowhere, nowhere).rows_in


if __name__ == "__main__":
    from lookupsite.errors import Refusal

    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30,) * 2)  # room is reserved that is never used
    resource.setrlimit(resource.RLIMIT_CPU, (180,) * 2)  # it may have to compile
    try:
        result = f"{try_case(CASES[sys.argv[1]]())} records"
    except Refusal as refusal:
        result = f"{refusal.code}: {refusal.message}"
    with open("/proc/self/status") as status:  # noqa: PTH123
        peak = next(int(line.split()[1]) >> 10 for line in status if line.startswith("VmHWM"))
    print(json.dumps([peak, result]))
