"""JSON to a flat format: chunks guess the columns, and the result does not depend on that."""

import io
import json

import pyarrow.parquet as pq
import pytest

from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.runner.runner import Runner
from lookupsite.engine.runner.specs import make_run_spec
from tests.support.engine import LIMITS, MARK, plan_of, rows_of, source_of

COUNT = 3000


def converted(records, format_, *rules, **how):
    """Each line is long, so that the last lie far past the file's head."""
    text = "".join(json.dumps(record) + " " * 200 + "\n" for record in records)
    sources, plan = [source_of(text, "a.jsonl")], plan_of(MARK, *rules)
    spec = make_run_spec(sources, FileOptions(), plan, LIMITS, format_)
    Runner(sources, spec, plan, LIMITS).write(out := io.BytesIO(), io.BytesIO(), **how)
    return out.getvalue()


@pytest.mark.parametrize(
    "how", [{}, {"chunk_bytes": 150_000}, {"chunk_bytes": 150_000, "threads": 4}]
)
def test_late_keys_and_types_reach_every_chunk(how):
    records = [{"n": n} for n in range(COUNT)] + [{"late": True, "n": 0.5}]
    rows = rows_of(converted(records, "csv", **how))
    assert rows[:2] + rows[-1:] == [["n", "late", "mark"], ["0", "", "x"], ["0.5", "true", "x"]]
    assert [row[0] for row in rows[1:-1]] == list(map(str, range(COUNT)))
    table = pq.read_table(io.BytesIO(converted(records, "parquet", **how)))
    assert list(map(str, table.schema.types)) == ["double", "bool", "string"]
    assert table["n"].to_pylist() == [record["n"] for record in records]


def test_chunks_of_no_keys_do_not_fail_the_run():
    records = [{}] * COUNT + [{"a": "1"}]
    table = pq.read_table(io.BytesIO(converted(records, "parquet", chunk_bytes=150_000)))
    assert table["a"].to_pylist() == [None] * COUNT + ["1"]


def test_a_dropped_value_is_nowhere_in_a_parquet_file():
    drop = {
        "name": "d",
        "type": "drop",
        "when": {"field": "a", "op": "equals", "value": "Zq9secret"},
    }
    content = converted([{"a": "kept"}] * 9 + [{"a": "Zq9secret"}], "parquet", drop)
    read = pq.read_table(io.BytesIO(content), read_dictionary=["a"])
    assert read["a"].chunk(0).dictionary.to_pylist() == ["kept"]
