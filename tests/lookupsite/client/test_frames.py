"""A frame that is enriched in memory comes out as a run of the same data does."""

import datetime as dt
import io
from contextvars import ContextVar
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from lookupsite.client.frames import adapter_for
from lookupsite.engine.formats.blocks import block_of
from lookupsite.engine.formats.parquet.cells import column_from
from lookupsite.engine.formats.typed_columns import typed_column
from lookupsite.engine.frames import enrich_frame
from lookupsite.engine.matching.format_inference import FormatInference
from lookupsite.engine.matching.inputs import A_DATE, A_NUMBER, Input
from lookupsite.errors import Refusal
from tests.support.engine import lookup, plan_of, run, seeded, table_of

TABLES = {
    "t": table_of(
        "k,v,n,d,b\na,007,1,2026-01-02,true\nB,,2.50,,false\n7,x,,2026-03-04,\n",
        n="number",
        d="date",
        b="boolean",
    ),
    "bands": table_of("k,to,v\n0,7,1\n7.5,1000,2\n1001,,3\n", k="number", to="number", v="number"),
    "eras": table_of("k,v\n2026-01-01,old\n2026-03-15,new\n", k="date"),
    "shares": table_of("k,v,n\na,x,1\na,y,2\n7,z,1\n", n="number"),
}


def reading(field, rule, to="out", column="v", **output):
    match = [rule["match"][0] | {"field": field}]
    return rule | {"match": match, "output": [{"field": to, "column": column, **output}]}


SPLIT = reading("text", lookup(table="shares", pick="split")) | {"round": 2}
RULES = [
    {
        "name": "all",
        "lookup": "t",
        "match": [{"field": "text", "column": "k", "ignore_case": True}],
    },
    reading("whole", lookup(), "text"),
    reading("text", lookup(), "whole", "n", write="if_empty"),
    reading("text", lookup(), "mixed", "n", default="none"),
    reading("text", lookup(), "moment", "d"),
    reading("text", lookup(table="shares", pick="all"), "list"),
    reading("tags.app", lookup(), "app"),
    *(
        reading(f, lookup("range", table="bands", end_column="to"), "band")
        for f in ("real", "whole", "spelled", "exact")
    ),
    *(reading(f, lookup("range", table="eras"), "era") for f in ("moment", "day")),
    SPLIT | {"share": "n", "amounts": ["exact", "spelled"]},
    SPLIT
    | {"share_by": "exact", "amounts": ["exact"], "output": [{"field": "text", "column": "v"}]},
    {
        "name": "sum",
        "type": "set",
        "field": "sum",
        "formula": "{exact} * {spelled} / 3",
        "round": 2,
    },
    {"name": "label", "type": "set", "field": "label", "value": "{real} {moment} {whole} {day}"},
    {"name": "part", "type": "extract", "from": "text", "pattern": "([a-z])", "field": "part"},
    {"name": "drop", "type": "drop", "when": {"field": "real", "op": "gt", "value": 7}},
]
COLUMNS = {
    "text": (pa.string(), st.sampled_from(["a", " a", "y", "b", "B", "7", "", "é"])),
    "whole": (pa.int64(), st.sampled_from([0, 7, 8, -1, 2**62 + 1])),
    "real": (
        pa.float64(),
        st.sampled_from([7.0, 7.5, 1.234, -0.0, 1e18]) | st.floats(allow_nan=False),
    ),
    "exact": (pa.decimal128(9, 2), st.sampled_from([Decimal("7.50"), Decimal("-1.25")])),
    "spelled": (pa.string(), st.sampled_from(["1,234", "7,5", "7.5", "1.234", "8", "x"])),
    "moment": (pa.timestamp("us"), st.datetimes(dt.datetime(2025, 12, 1), dt.datetime(2026, 5, 1))),
    "day": (pa.date32(), st.dates(dt.date(2025, 12, 1), dt.date(2026, 5, 1))),
    "tags": (pa.struct({"app": pa.string()}), st.sampled_from([{"app": "a"}, {"app": "z"}])),
}
SCHEMA = pa.schema({name: type_ for name, (type_, _) in COLUMNS.items()})
ROWS = st.lists(
    st.fixed_dictionaries({name: cells | st.none() for name, (_, cells) in COLUMNS.items()}),
    max_size=9,
)
KINDS = {
    "arrow": (lambda table: table, lambda table: table),
    "polars": (pl.from_arrow, pl.DataFrame.to_arrow),
    "pandas": (
        lambda table: table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get),
        lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    ),
}


def enrich(plan, frame, **options):
    adapter = adapter_for(frame)
    return adapter.changed(enrich_frame(plan, adapter.for_engine(), **options))


def result_of_run(plan, table):
    pq.write_table(table, file := io.BytesIO())
    return pq.read_table(io.BytesIO(run(plan, file.getvalue(), "file.parquet").content))


def outcome(work):
    try:
        return work()
    except Refusal as refusal:
        return refusal.code


@seeded(150)
@given(
    ROWS,
    st.lists(st.sampled_from(RULES), min_size=1, max_size=4),
    st.sampled_from(
        [
            {},
            {"types": {"spelled": "number", "moment": "date"}},
            {"remove_fields": ["day"]},
            {"file_options": {"decimal": ","}},
        ]
    ),
    st.sampled_from(list(KINDS)),
    st.integers(1, 10),
)
def test_enriching_a_frame_equals_a_run_of_the_same_data(rows, rules, settings, kind, at_once):
    plan, (from_arrow, to_arrow) = plan_of(*rules, tables=TABLES, **settings), KINDS[kind]
    frame = from_arrow(pa.Table.from_pylist(rows, SCHEMA))
    expected = outcome(lambda: result_of_run(plan, to_arrow(frame)))
    got = outcome(lambda: to_arrow(enrich(plan, frame, rows_at_once=at_once)))
    if isinstance(expected, str) or isinstance(got, str):
        assert got == expected
        return
    assert got.column_names == expected.column_names
    assert got.cast(expected.schema).to_pylist() == expected.to_pylist()
    if kind == "arrow":
        assert str(got.schema.types).replace("large_", "") == str(expected.schema.types)


def test_a_frame_long_enough_for_every_shortcut_equals_its_run():
    random, size = np.random.default_rng(1), 40_000
    missing = random.random(size) < 0.01
    start = np.datetime64("2025-12-01", "ns")
    columns = {
        "text": random.choice(["a", "B", "7", "?"], size),
        "whole": random.integers(0, 9, size),
        "real": random.normal(7, 900, size).round(2),
        "moment": start + random.integers(0, 2 * 10**16, size),
    }
    table = pa.table({name: pa.array(cells, mask=missing) for name, cells in columns.items()})
    by_field = [
        r
        for r in RULES
        if "match" in r and r["match"][0]["field"] in columns and "amounts" not in r
    ]
    for rule in [*by_field, RULES[-1]]:
        plan = plan_of(rule, tables=TABLES)
        expected = result_of_run(plan, table)
        assert enrich(plan, table, rows_at_once=25_000).cast(expected.schema).equals(expected), rule


@pytest.mark.parametrize(
    "index",
    [pd.Index(["x", "x", "y"], name="id"), pd.MultiIndex.from_arrays([[1, 1, 2], list("aab")])],
)
def test_pandas_keeps_its_index_and_the_types_of_untouched_columns(index):
    columns = {
        "in": pd.Categorical(["a", "7", "b"]),
        "real": np.float32([1, 9, 2]),
        5: pd.period_range("2026-01", periods=3, freq="M"),
        "thing": [object(), 1, "x"],
    }
    frame = pd.DataFrame(columns, index).rename_axis(columns="fields")
    before = frame.copy()
    got = enrich(plan_of(lookup(), RULES[-1], tables=TABLES), frame)
    pd.testing.assert_frame_equal(got.drop(columns="out"), before.iloc[[0, 2]])
    assert got["out"].fillna("").tolist() == ["007", ""]
    pd.testing.assert_frame_equal(frame, before)


def test_the_parts_of_a_split_row_share_its_index_and_add_up():
    frame = pd.DataFrame({"text": ["a", "?"], "cost": [10.0, 5.0], "day": [1, 2]}, ["p", "q"])
    got = enrich(plan_of(SPLIT | {"share": "n", "amounts": ["cost"]}, tables=TABLES), frame)
    assert (got.index.tolist(), got["day"].tolist()) == (["p", "p", "q"], [1, 1, 2])
    assert got["cost"].tolist() == [Decimal("3.33"), Decimal("6.67"), 5]


def test_a_frame_is_not_refused_where_a_runs_smaller_blocks_would_pass(monkeypatch):
    small = ContextVar("largest", default=400_000)  # a default, so that it holds in every thread
    monkeypatch.setattr("lookupsite.engine.columns.arrays._largest", small)
    plan = plan_of(lookup(), t="k,v\na,12345\n")
    assert set(enrich(plan, pd.DataFrame({"in": ["a"] * 100_000}))["out"]) == {"12345"}


def test_writing_over_a_column_leaves_the_given_frame_alone():
    frame = pd.DataFrame({"in": ["a", "b"], "out": ["old", "old"]})
    assert enrich(plan_of(lookup(), tables=TABLES), frame)["out"].tolist() == ["007", "old"]
    assert frame["out"].tolist() == ["old", "old"]


def test_a_column_of_floats_has_nan_for_no_match_and_can_be_changed():
    plan = plan_of(reading("text", lookup(), "n", "n"), t=TABLES["t"])
    adapter = adapter_for(pd.DataFrame({"text": ["B", "nobody", "7", "a"]}))
    result = adapter.changed(enrich_frame(plan, adapter.for_engine(), 3))
    result.loc[3, "n"] += 1
    np.testing.assert_array_equal(result["n"], [2.5, np.nan, np.nan, 2])


def test_a_column_of_mixed_objects_is_read_cell_by_cell():
    got = enrich(plan_of(lookup(), tables=TABLES), pd.DataFrame({"in": ["a", 7, 7.0, None]}))
    assert got["out"].fillna("").tolist() == ["007", "x", "x", ""]


def test_a_category_that_no_row_has_decides_no_format():
    plan = plan_of(lookup("range", table="bands", end_column="to"), tables=TABLES)
    with pytest.raises(Refusal, match="two ways"):
        enrich(plan, pd.DataFrame({"in": pd.Categorical(["1,234"], ["1,234", "7,5"])}))


def test_a_record_batch_with_views_comes_back_as_one():
    batch = pa.record_batch({"in": pa.array(["a", "7"], pa.string_view()), "real": [1, 9]})
    got = enrich(plan_of(lookup(), RULES[-1], tables=TABLES), batch)
    assert (type(got), got["in"].type) == (pa.RecordBatch, pa.string_view())
    assert got.to_pylist() == [{"in": "a", "real": 1, "out": "007"}]


@pytest.mark.parametrize(
    ("frame", "error", "words"),
    [
        (pd.DataFrame({"inn": ["a"]}), Refusal, "no field “in”.*“inn”"),
        (pl.LazyFrame({"in": ["a"]}), TypeError, "collect"),
        ([{"in": "a"}], TypeError, "this is a list"),
        (pd.DataFrame({("in", "x"): ["a"]}), TypeError, "several levels"),
    ],
)
def test_what_cannot_be_enriched_is_refused_with_the_fix(frame, error, words):
    with pytest.raises(error, match=words):
        enrich(plan_of(lookup(), tables=TABLES), frame)


@seeded(200)
@given(
    st.one_of(
        st.lists(cells | st.none(), min_size=1, max_size=4).map(partial(pa.array, type=type_))
        for cells, type_ in [
            (st.integers(-(10**15), 10**15).map(lambda n: n / 10**6), pa.float64()),
            (st.floats(), pa.float64()),
            (st.integers(-(10**16), 10**16), pa.int64()),
            (st.integers(0, 255), pa.uint8()),
            (st.integers(-(2**63), 2**63 - 1), pa.timestamp("ns")),
            (st.integers(-(10**11), 10**12), pa.timestamp("s", "Asia/Tokyo")),
        ]
    )
)
def test_typed_values_are_read_as_their_text_is(values):
    def reading_of(column):
        given = Input("x", column, FormatInference({}, lambda: block_of([], []), {}))
        points, valid = given.number_points()
        misfits = [
            [each.records.tolist() for each in given.unreadable(n)] for n in (A_NUMBER, A_DATE)
        ]
        found = points[valid], valid, given.moments(), given.filled, column.kinds
        cells = [column.cell(n) for n in range(len(values))], column.cells().to_pylist()
        return [each.tolist() for each in found], misfits, cells

    assume(typed := typed_column(values))
    text = column_from(values)
    assert reading_of(typed) == reading_of(text.only(text.codes))


def test_the_bands_of_cut_are_read_as_their_text():
    frame = pd.DataFrame({"in": pd.cut([1, 7, 99], [0, 5, 10])})
    assert adapter_for(frame).to_arrow()["in"].to_pylist() == ["(0, 5]", "(5, 10]", None]
