"""Parquet from other programs, and ours as other programs read it."""

import datetime as dt
import io
import json
import random
from contextlib import closing
from decimal import Decimal

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lookupsite.client.frames import adapter_for
from lookupsite.engine.downloads import table_file
from lookupsite.engine.formats.json.block import field_inside
from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.formats.parquet import PARQUET
from lookupsite.engine.formats.parquet.cells import column_from
from lookupsite.engine.formats.parquet.reader import ParquetBlock
from lookupsite.engine.formats.parquet.sizes import rows_at_once
from lookupsite.engine.formats.reader import inspect_file
from lookupsite.engine.formats.source import Cursor
from lookupsite.engine.frames import enrich_frame
from lookupsite.engine.tables.build import from_file
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.errors import Refusal
from tests.support.engine import LIMITS, MARK, lookup, plan_of, read, run, source_of, table_of

DROP = {"name": "drop", "type": "drop", "when": {"field": "in", "op": "equals", "value": "b"}}
EXOTIC = """
    select "in", interval 3 day as i, 'POINT(1 2)'::geometry as g, {'a': 1}::variant as v,
    uuid() as u, '{"a":1}'::json as j, 1.5::decimal(9, 2) as d, '10:00'::time as t,
    'infinity'::date as far, [timestamp_ns '2026-01-01 00:00:00.123456789'] as l, map {'a': 1} as m
    from (values ('a'), ('b')) as _("in")
"""


def stored(table, **options):
    pq.write_table(table, out := io.BytesIO(), **options)
    return out.getvalue()


@pytest.mark.parametrize("rules", [[MARK], [MARK, DROP]], ids=["copied", "with a drop"])
@pytest.mark.parametrize("version", ["V1", "V2"])
def test_untouched_columns_keep_types_that_arrow_does_not_know(rules, version, tmp_path):
    before, after = tmp_path / "before.parquet", tmp_path / "after.parquet"
    duckdb.sql(f"copy ({EXOTIC}) to '{before}' (geoparquet_version '{version}')")
    after.write_bytes(run(plan_of(*rules), before.read_bytes()).content)
    kept = "true" if len(rules) == 1 else "\"in\" = 'a'"
    expected = duckdb.sql(f"select *, 'x' as mark from '{before}' where {kept}")
    got = duckdb.sql(f"from '{after}'")
    assert (got.columns, got.types) == (expected.columns, expected.types)
    assert (
        got.select("columns(*)::text").fetchall() == expected.select("columns(*)::text").fetchall()
    )


def test_infinite_dates_and_nested_nanoseconds_are_spelled(tmp_path):
    more = "'-infinity'::timestamp as past, date '40000-01-01' as late"
    duckdb.sql(f"copy (select *, {more} from ({EXOTIC})) to '{tmp_path / 'f'}' (format parquet)")
    row = json.loads(
        run(plan_of(MARK), (tmp_path / "f").read_bytes(), format="jsonl").content.splitlines()[0]
    )
    assert (row["far"], row["past"], row["late"]) == ("infinity", "-infinity", "40000-01-01")
    assert (row["l"], row["m"]) == (["2026-01-01T00:00:00.123456789"], {"a": 1})


def test_nested_values_are_json_with_their_nulls():
    values = [
        {"a": [1, None], "m": [("k", {"x": 'q"'})]},
        None,
        {"a": None, "m": None},
        {"a": [], "m": []},
    ]
    type_ = pa.struct(
        {"a": pa.list_(pa.int8()), "m": pa.map_(pa.string(), pa.struct({"x": pa.string()}))}
    )
    assert read(stored(pa.table({"s": pa.array(values, type_)})))[1:] == [
        ['{"a":[1,null],"m":{"k":{"x":"q\\""}}}'],
        [""],
        ['{"a":null,"m":null}'],
        ['{"a":[],"m":{}}'],
    ]


@pytest.mark.parametrize(
    ("moment", "spelled"),
    [
        (pa.scalar(dt.datetime(9999, 12, 31), pa.timestamp("us")), "9999-12-31T00:00:00"),
        (pa.scalar(1_000_000_001, pa.timestamp("ns")), "1970-01-01T00:00:01.000000001"),
    ],
)
def test_sparks_times_keep_their_year_and_their_digits(moment, spelled):
    table = pa.table({"in": ["a", "b"], "to": pa.array([moment, moment])})
    content = stored(table, use_deprecated_int96_timestamps=True, store_schema=False)
    result = run(plan_of(DROP), content).content
    assert read(content)[1] == read(result)[1] == ["a", spelled]
    assert pq.ParquetFile(io.BytesIO(result)).schema.column(1).physical_type == "INT96"


@pytest.mark.parametrize("rules", [[MARK], [MARK, DROP]])
def test_no_stale_schema_hides_a_new_column(rules):
    stale = ["org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema", "iceberg.schema"]
    table = pa.table({"in": ["a", "b"]}).replace_schema_metadata(
        dict.fromkeys([*stale, "owner"], "old")
    )
    file = pq.ParquetFile(io.BytesIO(run(plan_of(*rules), stored(table)).content))
    assert set(file.metadata.metadata) == {b"owner", b"ARROW:schema"}
    assert file.schema_arrow.metadata == {b"owner": b"old"}


def test_pandas_keeps_its_index_and_forgets_an_overwritten_columns_type():
    frame = pd.DataFrame(
        {"in": ["a", "b"], "mark": pd.array([1, None], "Int64")}, pd.Index([7, 8], name="n")
    )
    back = pd.read_parquet(io.BytesIO(run(plan_of(MARK, DROP), frame.to_parquet()).content))
    assert back.to_dict("index") == {7: {"in": "a", "mark": "x"}}


def test_polars_reads_the_result_of_dropping_rows_of_string_views():
    views = pa.array(["a", "b"], pa.string_view())
    table = pa.table(
        {
            "in": views,
            "l": pa.ListArray.from_arrays([0, 1, 2], views),
            "s": pa.StructArray.from_arrays([views], ["x"]),
        }
    )
    result = pl.read_parquet(run(plan_of(DROP, MARK), stored(table)).content)
    assert result.to_dicts() == [{"in": "a", "l": ["a"], "s": {"x": "a"}, "mark": "x"}]


def test_a_path_leads_into_a_map_or_a_struct():
    tags = pa.array([[("user.team", "a")], None, []], pa.map_(pa.string(), pa.string()))
    content = stored(pa.table({"Tags": tags, "s": [{"x": {"y": "a"}}, {"x": None}, None]}))
    for field in ("tags.user.team", "s.x.y"):
        result = run(plan_of(lookup(field=field), t="k,v\na,A\n"), content, format="csv")
        assert (result.column(), result.summary.notices) == (["A", "", ""], [])
    [notice] = run(plan_of(lookup(field="s.z"), t="k,v\na,A\n"), content).summary.notices
    assert "No record had the field “s.z”" in notice
    with pytest.raises(Refusal, match="whole column"):
        run(plan_of(MARK, remove_fields=["s.x"]), content)


@pytest.mark.parametrize(
    ("format", "rules"), [("parquet", [MARK]), ("parquet", [DROP]), ("csv", [MARK])]
)
def test_a_damaged_file_is_refused_or_gives_a_result_that_opens(format, rules):
    table = pa.table({"in": ["a", "b"] * 20, "n": range(40), "l": [[1.5]] * 40})
    chance, whole, plan = (
        random.Random(1),
        stored(table, row_group_size=20, store_schema=False),
        plan_of(*rules),
    )
    for _ in range(250):
        content = bytearray(whole)
        content[chance.randrange(5, len(content))] = chance.randrange(256)
        try:
            result = run(plan, bytes(content), format=format)
        except Refusal as refusal:
            assert "damaged" in refusal.message or refusal.code in ("no_field", "limit")  # noqa: PT017
        else:
            if format == "parquet":
                assert len(pq.read_table(io.BytesIO(result.content))) == result.summary.rows_out


def test_an_interval_is_spelled_as_a_duration(tmp_path):
    query = """
        select interval '1 month 3 days 1.5 seconds' as i, null::interval as n,
        [interval 2 day] as l, {'a': 'x', 'b': interval 0 day} as s, map {'a': interval 1 day} as m
    """
    duckdb.sql(f"copy ({query}) to '{tmp_path / 'i.parquet'}'")
    [_, row] = read((tmp_path / "i.parquet").read_bytes())
    assert row == ["P1M3DT1.5S", "", '["P2D"]', '{"a":"x","b":"PT0S"}', '{"a":"P1D"}']


NUMBERS = [
    (["0.5", "0.30000000000000004", "2.2250738585072014e-308"], pa.float64()),
    (["0.5", "1.50000000000000000000", "1e300"], pa.float64()),
    (["0.5", "0.12345678901234567891"], pa.decimal128(38, 20)),
    (["0.5", "1234567890.123456789"], pa.decimal128(38, 18)),
    (["0.5", "9007199254740993"], pa.decimal128(38, 18)),
    (["0.5", "9" * 30 + ".5"], pa.decimal256(76, 18)),
    (["0.5", "0." + "123" * 30], pa.string()),
    (["1", "1e400"], pa.string()),
    (["1e300", "0.12345678901234567891"], pa.string()),
]


@pytest.mark.parametrize(("numbers", "type_"), NUMBERS)
@pytest.mark.parametrize("way", ["download", "lookup", "frame", "json"])
def test_no_digit_of_a_number_is_lost(numbers, type_, way, monkeypatch):
    monkeypatch.setattr("lookupsite.engine.columns.spool.SLICE_ROWS", 1)
    table = table_of([("k", "v"), *zip(numbers, numbers, strict=True)], v="number")
    plan, given = plan_of(lookup(), t=table), pa.table({"in": numbers})
    if way == "download":
        got = pq.read_table(io.BytesIO(b"".join(table_file(table, "parquet"))))["v"]
    elif way == "frame":
        got = enrich_frame(plan, adapter_for(given).for_engine()).added["out"]
    elif way == "lookup":
        got = pq.read_table(io.BytesIO(run(plan, stored(given)).content))["out"]
    else:
        lines = "".join(f'{{"out": {number}}}\n' for number in numbers)
        got = pq.read_table(io.BytesIO(run(plan_of(MARK), lines, format="parquet").content))["out"]
    assert [Decimal(str(each)) for each in got.to_pylist()] == list(map(Decimal, numbers))
    assert got.type in (type_, pa.large_string() if type_ == pa.string() else None)


def test_a_written_column_has_one_type_whichever_rows_match():
    table = table_of([("k", "v"), ("a", "0,5"), ("b", "0,123456789012345678")], v=("number", ","))
    result = run(plan_of(lookup(), t=table), stored(pa.table({"in": ["a"]}))).content
    assert pq.read_table(io.BytesIO(result))["out"].type == pa.decimal128(38, 18)


@pytest.mark.parametrize("seed", range(12))
def test_text_is_stored_so_that_every_reader_gets_it_back(seed, monkeypatch, tmp_path):
    monkeypatch.setattr("lookupsite.engine.formats.parquet.text_chunks._PAGE_ROWS", 700)
    monkeypatch.setattr("lookupsite.engine.formats.parquet.text_chunks._PAGE_BYTES", 3000)
    chance = random.Random(seed)
    size, columns = chance.choice([1, 9, 2500]), {}
    for choices in (1, 2, 3, 200, 300, 10**6):
        for missing in (0, 0.02, 0.9, 1):
            cells = []
            while len(cells) < size:
                number = chance.randrange(choices)
                cell = None if chance.random() < missing else f"{number}é" * (number % 23)
                cells += [cell] * (chance.choice([1, 1, 1, 15, 16, 140]) if seed % 2 else 1)
            columns[f"c{len(columns)}"] = cells[:size]
    lines = "".join(json.dumps(row) + "\n" for row in pa.table(columns).to_pylist())
    content = run(
        plan_of(), lines, format="parquet", block=chance.choice([90_000, 1 << 24])
    ).content
    (path := tmp_path / "out.parquet").write_bytes(content)
    assert pq.read_table(path).to_pydict() == columns
    assert pl.read_parquet(path).to_dict(as_series=False) == columns
    assert duckdb.sql(f"from '{path}'").fetchall() == list(zip(*columns.values(), strict=True))
    group = pq.read_metadata(path).row_group(0)
    for number, cells in enumerate(columns.values()):
        said, filled = group.column(number).statistics, [c for c in cells if c is not None]
        assert (said.min, said.max) == (min(filled, default=None), max(filled, default=None))
        assert said.null_count == size - len(filled)


@pytest.mark.parametrize("scale", [0, 1, 6, 7, 11, 18, 38])
@pytest.mark.parametrize("type_", [pa.decimal128, pa.decimal256])
def test_decimals_have_all_their_places_and_no_exponent(type_, scale):
    chance = random.Random(scale)
    units = [chance.randrange(-(10**n), 10**n) for n in range(38) for _ in range(20)]
    units += [sign * (2**64 + n) for sign in (1, -1) for n in (-1, 0, 1)]
    numbers = [None, *(Decimal(f"{each}E-{scale}") for each in units), None]
    values = pa.array(numbers, type_(38, scale))[1:]
    expected = [f"{each:f}" for each in numbers[1:-1]]
    assert column_from(values).cells().to_pylist() == [*expected, ""]


@pytest.mark.parametrize("scale", [11, 18, 30])
def test_zero_and_tiny_decimals_are_plain_numbers_in_every_format(scale):
    numbers = [Decimal(0), Decimal("1E-7"), Decimal("-1E-11")]
    content = stored(pa.table({"in": pa.array(numbers, pa.decimal128(38, scale))}))
    plain = [f"{each:.{scale}f}" for each in numbers]
    assert run(plan_of(), content, format="csv").column("in") == plain
    assert run(plan_of(), content, format="jsonl").content.decode().split() == [
        f'{{"in":{each}}}' for each in plain
    ]
    sheet = openpyxl.load_workbook(io.BytesIO(run(plan_of(), content, format="xlsx").content))
    assert [cell.value for cell in sheet.active["A"][1:]] == list(map(float, numbers))
    keyed = stored(pq.read_table(io.BytesIO(content)).append_column("k", [list("abc")]))
    table = from_file(source_of(keyed), ImportSpec(key=["k"])).table
    plan = plan_of(lookup(field="k") | {"output": [{"field": "out", "column": "in"}]}, t=table)
    assert run(plan, keyed, format="csv").column() == plain
    copied = pq.read_table(io.BytesIO(run(plan, keyed).content))["out"]
    assert copied.type != pa.string()
    assert [Decimal(str(each)) for each in copied.to_pylist()] == numbers


@pytest.mark.parametrize("path", ["t", "n", "b", "s.f", "s.d", "s.l", "s", "s.none", "o.x.y"])
def test_a_field_in_a_struct_is_what_its_json_has(path, monkeypatch):
    inner = [{"f": 1e22, "d": dt.date(2026, 1, 1), "l": [1]}, {"f": float("nan")}, {}, None]
    full = [{"t": 'q"', "n": 1, "b": True, "s": s, "o": {"x.y": "a"}} for s in inner]
    source = source_of(stored(pa.table({"top": [*full, {}, None]})))
    layout = inspect_file(source, FileOptions(), LIMITS)

    def found():
        with closing(PARQUET.reader.read(source, layout, LIMITS, Cursor(0), 0)) as blocks:
            (block := next(blocks)).layout = layout
            read = field_inside(block, f"top.{path}")
            return read.cells().to_pylist(), read.kinds[read.codes].tolist()

    direct = found()
    monkeypatch.setattr(ParquetBlock, "struct_field", lambda *_: None)
    assert direct == found()


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "zstd", "brotli", "lz4"])
def test_a_long_value_that_repeats_makes_blocks_short(compression):
    values = pa.DictionaryArray.from_arrays([0, 1] * 2000, ["a", "b" * 100_000])
    raw = io.BytesIO(stored(pa.table({"in": values}), compression=compression, store_schema=False))
    assert rows_at_once(pq.ParquetFile(raw), raw, 0, 4000) == (64 << 20) // 100_000
