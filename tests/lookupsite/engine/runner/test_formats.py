import csv
import datetime as dt
import gzip
import io
import json
import zipfile
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.formats.reader import inspect_file, read_blocks
from lookupsite.engine.formats.workbook import writer as writer_module
from lookupsite.errors import Refusal
from tests.support.engine import (
    LIMITS,
    MARK,
    lookup,
    plan_of,
    read,
    rows_of,
    run,
    seeded,
    source_of,
    table_of,
)

TEXT = st.text('ab7 ,;|\t"\n\\é€#', min_size=1, max_size=8).filter(str.strip)
TYPED = table_of(
    "k,n,f,b,d,z\na,1200,1.50,TRUE,31/01/2026,007\nb,,2,false,,\n",
    n="number",
    f="number",
    b="boolean",
    d=("date", "dmy"),
)
ALL_COLUMNS = lookup() | {"output": []}


def as_csv(rows, delimiter, newline, encoding):
    out = io.StringIO()
    for row in rows:
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter).writerow(row)
        out.write(line.getvalue().removesuffix("\r\n") + newline)
    return out.getvalue().encode(encoding)


def as_workbook(rows):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "yyyy-mm-dd", "in_memory": True}) as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Data")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return out.getvalue()


def as_parquet(table, **options):
    out = io.BytesIO()
    pq.write_table(table, out, **options)
    return out.getvalue()


def as_zip(content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data", content)
        archive.writestr("__MACOSX/._data", "litter")
    return out.getvalue()


@st.composite
def saved_tables(draw):
    width = draw(st.integers(2, 4))
    names = [f"név{n}" for n in range(width)]
    rows = draw(st.lists(st.lists(TEXT, min_size=width, max_size=width), min_size=1, max_size=6))
    records = [dict(zip(names, row, strict=True)) for row in rows]
    form = draw(st.sampled_from(["csv", "csv", "jsonl", "json", "xlsx", "parquet"]))
    if form == "xlsx":
        return [names, *rows], as_workbook([names, *rows])
    if form == "parquet":
        return [names, *rows], as_parquet(pa.Table.from_pylist(records), row_group_size=2)
    if form == "csv":
        dialect = (",;\t|", ["\n", "\r\n", "\r"], ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        content = as_csv([names, *rows], *(draw(st.sampled_from(each)) for each in dialect))
    elif form == "json":
        content = json.dumps(records, indent=draw(st.sampled_from([None, 2]))).encode()
    else:
        content = "\n".join(json.dumps(each, ensure_ascii=False) for each in records).encode()
    return [names, *rows], draw(st.sampled_from([bytes, gzip.compress, as_zip]))(content)


@seeded(200)
@given(saved_tables(), st.sampled_from([None, "csv", "xlsx", "jsonl", "parquet"]))
def test_any_table_comes_through_every_format_unchanged(saved, format):
    rows, content = saved
    assert read(content) == rows
    result = run(plan_of(MARK), content, format=format, chunk=60, block=40)
    assert read(result.content) == [[*rows[0], "mark"], *([*row, "x"] for row in rows[1:])]


def test_types_decide_how_looked_up_cells_are_written():
    plan, text = plan_of(ALL_COLUMNS, t=TYPED), "in\na\nb\nc\n"
    assert rows_of(run(plan, text).content)[1] == ["a", "1200", "1.50", "TRUE", "31/01/2026", "007"]
    assert run(plan, text, format="jsonl").content.splitlines() == [
        b'{"in":"a","n":1200,"f":1.50,"b":true,"d":"2026-01-31","z":"007"}',
        b'{"in":"b","f":2,"b":false}',
        b'{"in":"c"}',
    ]
    table = pq.read_table(io.BytesIO(run(plan, text, format="parquet", chunk=2).content))
    assert list(map(str, table.schema.types)) == [
        "string",
        "int64",
        "double",
        "bool",
        "date32[day]",
        "string",
    ]
    assert list(table.to_pylist()[0].values()) == [
        "a",
        1200,
        1.5,
        True,
        dt.date(2026, 1, 31),
        "007",
    ]
    assert set(table.to_pylist()[2].values()) == {"c", None}
    sheet = openpyxl.load_workbook(io.BytesIO(run(plan, text, format="xlsx").content)).active
    assert [cell.value for cell in sheet[2]] == [
        "a",
        1200,
        1.5,
        True,
        dt.datetime(2026, 1, 31),
        "007",
    ]


def test_a_default_of_another_type_makes_a_parquet_column_text():
    rule = lookup() | {"output": [{"field": "out", "column": "n", "default": "none"}]}
    content = run(plan_of(rule, t=TYPED), "in\na\nc\n", format="parquet").content
    assert pq.read_table(io.BytesIO(content))["out"].to_pylist() == ["1200", "none"]


RICH = pa.table(
    {
        "nested": [{"a": [1, 2], "b": "x"}, None, {"a": [], "b": None}] * 3,
        "in": pa.array(["a", None, "b"] * 3).dictionary_encode(),
        "secret": [[1.5], [], None] * 3,
        "when": pa.array([0, None, 1500] * 3, pa.timestamp("ms", "Europe/Oslo")),
        "money": [Decimal("12.50"), None, Decimal("-0.01")] * 3,
        "n": pa.array([1, None, 3] * 3, pa.int16()),
    }
)


@pytest.mark.parametrize("drops", [False, True])
@pytest.mark.parametrize("chunk", [1, 1 << 30])
def test_parquet_columns_keep_their_types(drops, chunk):
    drop = {"name": "d", "type": "drop", "when": {"field": "n", "op": "gt", "value": 2}}
    rule = lookup() | {"output": [{"field": "n", "column": "n"}, {"field": "out", "column": "z"}]}
    plan = plan_of(*[drop] * drops, rule, t=TYPED, remove_fields=["secret"])
    content = as_parquet(RICH, row_group_size=4, write_page_index=True, compression="zstd")
    table = pq.read_table(io.BytesIO(run(plan, content, chunk=chunk).content))
    kept = [0, 1, 3, 4, 6, 7] if drops else list(range(9))
    untouched = ["nested", "in", "when", "money"]
    assert table.column_names == [*untouched, "n", "out"]
    assert table.select(untouched).schema.types == RICH.select(untouched).schema.types
    assert table.select(untouched).to_pylist() == RICH.select(untouched).take(kept).to_pylist()
    assert table["n"].to_pylist() == [[1200, None, 3][n % 3] for n in kept]
    assert table["out"].to_pylist() == [["007", None, None][n % 3] for n in kept]


def test_parquet_values_have_a_plain_spelling_elsewhere():
    lines = run(plan_of(), as_parquet(RICH), format="jsonl").content.splitlines()
    assert lines[0] == (
        b'{"nested":{"a":[1,2],"b":"x"},"in":"a","secret":[1.5],'
        b'"when":"1970-01-01T00:00:00Z","money":12.50,"n":1}'
    )
    assert json.loads(lines[1])["money"] is None
    assert json.loads(lines[2])["when"] == "1970-01-01T00:00:01.500Z"


@pytest.mark.parametrize("format", ["csv", "xlsx", "parquet"])
def test_a_file_with_no_rows_gives_its_names(format):
    for content in (
        "in,n\n",
        as_parquet(pa.table({"in": ["a"], "n": [1]})[:0]),
        as_workbook([["in", "n"]]),
    ):
        assert read(run(plan_of(MARK), content, format=format).content) == [["in", "n", "mark"]]


def test_a_workbook_gives_values_as_its_author_sees_them():
    rows = [
        ["Report"],
        [],
        ["id", "code", "sum", "day"],
        [31001.0, "001", 0.1 + 0.2, dt.date(2026, 1, 31)],
    ]
    assert read(as_workbook(rows))[1:] == [["31001", "001", "0.3", "2026-01-31"]]
    sheet = openpyxl.load_workbook(io.BytesIO(run(plan_of(), as_workbook(rows)).content)).active
    assert [cell.value for cell in sheet[2]] == [31001, "001", 0.3, dt.datetime(2026, 1, 31)]
    with pytest.raises(Refusal, match=r"no sheet “Other”\. It has “Empty”, “Data”"):
        read(as_workbook(rows), sheet="Other")


def test_text_in_a_sheet_is_never_a_formula_or_markup():
    cells = ["=1+1", "<r><t>x</t></r>", "http://example.com", "007"]
    content = run(plan_of(), "a,b,c,d\n" + ",".join(cells), format="xlsx").content
    row = openpyxl.load_workbook(io.BytesIO(content)).active[2]
    assert [(cell.value, cell.data_type) for cell in row] == [(cell, "s") for cell in cells]


def test_a_long_number_is_text_in_a_sheet_only_if_a_float_would_round_it():
    record = '{"a":18740.26149011909,"b":0.12345678901234567891,"c":9007199254740993}'
    row = openpyxl.load_workbook(io.BytesIO(run(plan_of(), record, format="xlsx").content)).active[
        2
    ]
    assert [c.value for c in row] == [
        18740.26149011909,
        "0.12345678901234567891",
        "9007199254740993",
    ]


def test_a_result_too_large_for_a_sheet_fails(monkeypatch):
    with pytest.raises(Refusal, match=r"Line 3: “b” is over .* 32,767"):
        run(plan_of(), "a,b\n1,2\n1," + "x" * 32_768, format="xlsx")
    monkeypatch.setattr(writer_module, "MOST_ROWS", 3)
    with pytest.raises(Refusal, match="limit of 3 rows"):
        run(plan_of(), "a,b\n1,2\n1,2\n1,2\n", format="xlsx")


def test_json_as_a_table_has_every_key_however_late_it_comes():
    lines = ['{"in":"a","user":{"name":"=x","token":"t"}}', *['{"in":"z"}'] * 20, '{"late":[1,2]}']
    plan = plan_of(lookup(), t="k,v\na,b\n", remove_fields=["user.token"])
    rows = rows_of(run(plan, "\n".join(lines), format="csv", block=64).content)
    assert rows[:2] == [["in", "user", "late", "out"], ["a", '{"name":"=x"}', "", "b"]]
    assert rows[-1] == ["", "", "[1,2]", ""]


def test_text_from_other_formats_is_guarded_in_csv():
    assert run(plan_of(), '{"=a":"=1+1","n":-5}', format="csv").content == b"'=a,n\n'=1+1,-5\n"


def test_a_missing_field_says_which_sheet_and_header_were_read():
    content = as_workbook([["Report"], ["service", "cost"], ["a", 1]])
    with pytest.raises(Refusal, match=r"no field “in”.* sheet “Data” was read.* Line 2 was taken"):
        run(plan_of(ALL_COLUMNS, t=TYPED), content)


def writing_out(column, **more):
    return lookup() | {"output": [{"field": "out", "column": column} | more]}


FILL = {"name": "s", "type": "set", "field": "out", "write": "if_empty"}
TAG = {"name": "e", "type": "extract", "from": "tags", "json_key": "x", "field": "out"}


@pytest.mark.parametrize("chunk", [1, 1 << 30])
@pytest.mark.parametrize(
    ("rules", "columns"),
    [
        *(([writing_out(name) | {"pick": "all"}], {}) for name in "nbd"),
        *(([writing_out("z", default=default)], {}) for default in (0, False)),
        ([writing_out("z"), FILL | {"value": 0}], {}),
        ([TAG, writing_out("n", write="if_empty")], {"tags": ["{}", '{"x":1.5}']}),
        ([writing_out("z")], {"out": [1, 2]}),
        ([writing_out("z")], {"out": pa.array([None, None], pa.float64())}),
        ([FILL | {"value": "{in}", "write": "always"}], {"out": [True, False]}),
        ([writing_out("n")], {"in": [["a"], ["a", "a"]]}),
        ([writing_out("d")], {"out": pa.array([0, 1], pa.timestamp("ns"))}),
    ],
)
def test_values_of_several_types_make_a_parquet_column_text(rules, columns, chunk):
    content = as_parquet(pa.table({"in": ["a", "c"]} | columns), row_group_size=1)
    plan = plan_of(*rules, t=TYPED)
    written = pq.read_table(io.BytesIO(run(plan, content, chunk=chunk).content))["out"].to_pylist()
    assert [cell or "" for cell in written] == run(plan, content, format="csv").column()


def test_a_json_array_on_one_line_is_read_in_blocks_of_the_usual_size():
    source = source_of(json.dumps([{"in": "a" * 100}] * 20_000))
    layout = inspect_file(source, FileOptions(), LIMITS)
    assert len(list(read_blocks(source, layout, LIMITS))) == 2  # a small first one, and the rest
