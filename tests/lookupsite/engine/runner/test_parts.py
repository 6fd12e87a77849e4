import csv
import gzip
import io
import json
from decimal import Decimal
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.matching import buckets
from lookupsite.engine.plan import enrich_part
from lookupsite.engine.runner import enricher
from lookupsite.errors import Refusal
from tests.support.engine import (
    MARK,
    lookup,
    plan_of,
    read,
    rows_of,
    run,
    run_parts,
    seeded,
    source_of,
    table_of,
)

NAMES = ["in", "b", "c"]
CELLS = st.text('ab ,;"\né', max_size=4).map(lambda text: f"<{text}>") | st.sampled_from("ab")
PLAN = plan_of(lookup(), t='k,v\na,"one, ""1"""\nb,two\n')


def parquet(**columns):
    pq.write_table(pa.table(columns), out := io.BytesIO())
    return out.getvalue()


def written(names, rows, style):
    records = [dict(zip(NAMES, row, strict=True)) for row in rows]
    if style == "parquet":
        return parquet(**{n: pa.array([r[n] for r in records], pa.string()) for n in names})
    if style == "jsonl":
        return "".join(json.dumps({n: r[n] for n in names}) + "\n" for r in records)
    writer = csv.DictWriter(
        out := io.StringIO(),
        names,
        delimiter=";" if style == "semicolons" else ",",
        lineterminator="\r\n" if style == "crlf" else "\n",
        quoting=csv.QUOTE_ALL,
    )
    writer.writeheader()
    writer.writerows(records)
    text = out.getvalue()[: -1 if style == "unended" else None].encode()
    return gzip.compress(text) if style == "gzip" else text


def records_of(content, format, delimiter=","):
    if format == "parquet":
        records = pq.read_table(io.BytesIO(content)).to_pylist()
    elif format == "jsonl":
        records = [json.loads(line) for line in content.splitlines()]
    else:
        names, *rows = (
            CalamineWorkbook.from_filelike(io.BytesIO(content)).get_sheet_by_index(0).to_python()
            if format == "xlsx"
            else rows_of(content, delimiter)
        )
        records = [dict(zip(names, row, strict=True)) for row in rows]
    return [{name: value for name, value in each.items() if value} for each in records]


def joined(plan, *contents, **choices):
    sources = [source_of(content, f"part-{n}") for n, content in enumerate(contents, 1)]
    return run_parts(plan, sources, **choices)


STYLES = ["csv", "gzip", "crlf", "unended", "semicolons", "jsonl", "parquet"]
PARTS = st.tuples(
    st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=4),
    st.permutations(NAMES),
    st.sampled_from(STYLES),
)


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
@seeded(200)
@given(
    st.lists(PARTS, min_size=2, max_size=5).filter(lambda parts: parts[0][0]),
    st.sampled_from(["csv", "jsonl", "parquet", "xlsx"]),
    st.sampled_from([9, 60, 300_000, 1 << 30]),
)
def test_any_cutting_of_a_file_into_parts_gives_the_records_of_the_whole(parts, format, chunk):
    rows = [row for each, _, _ in parts for row in each]
    whole = run(PLAN, written(NAMES, rows, "csv"), format=format)
    contents = [written(names, each, style) for each, names, style in parts]
    cut = joined(PLAN, *contents, format=format, chunk=chunk)
    delimiter = ";" if parts[0][2] == "semicolons" else ","
    assert records_of(cut.content, format, delimiter) == records_of(whole.content, format)
    assert cut.summary.rules == whole.summary.rules
    assert sorted(map(repr, cut.summary.unmatched)) == sorted(map(repr, whole.summary.unmatched))
    assert [part.rows for part in cut.summary.parts] == [len(each) for each, _, _ in parts]


def test_columns_are_joined_in_the_order_first_seen_and_empty_parts_passed_over():
    result = joined(PLAN, "", "n,x\n1,=A1", "tag,in,n\nt,b,2\n", gzip.compress(b""))
    assert result.content == b"n,x,tag,in,out\n1,=A1,,,\n2,,t,b,two\n"
    assert result.summary.notices[0] == "2 empty parts were passed over: “part-1”, “part-4”."
    with pytest.raises(Refusal, match="no field “in”"):
        joined(PLAN, "a,b\n1,2\n", "c,d\n1,2\n")
    with pytest.raises(Refusal, match="All 2 files are empty"):
        joined(PLAN, "", "\n")


def test_another_spelling_or_an_alias_is_the_same_column_unless_a_part_has_both():
    plan = plan_of(lookup(), t="k,v\na,A\n", aliases={"in": ["code"]})
    result = joined(plan, "in,Cost\na,1\n", "code,cost\na,2\n")
    assert result.content == b"in,Cost,out\na,1,A\na,2,A\n"
    result = joined(plan, "in,Env\na,1\n", "in,env,Env\na,2,3\n")
    assert result.content == b"in,Env,env,out\na,1,,A\na,3,2,A\n"


@pytest.mark.parametrize("chunk", [12, 1 << 30])
def test_rejects_notices_and_faults_name_the_part_and_its_own_line(chunk):
    good = "in,n\n" + "a,1\n" * 9
    result = joined(PLAN, good, good + "a,1,2\na\na,1\n", chunk=chunk)
    assert rows_of(result.rejects)[0] == ["part", "line", "reason", "text"]
    assert rows_of(result.rejects)[1][:2] == ["part-2", "11"]
    assert "on line 12 of “part-2”" in result.summary.notices[0]
    with pytest.raises(Refusal, match="In “part-2”: Line 11: A quote"):
        joined(PLAN, good, good + 'a,"open\n' + "a,1\n" * 9, good, chunk=chunk)


@pytest.mark.parametrize("chunk", [12, 1 << 30])
def test_a_later_part_settles_the_date_order_of_an_earlier_one(chunk):
    plan = plan_of(MARK | {"when": {"field": "day", "op": "lt", "value": "2026-03-15"}})
    first = "day,n\n03/04/2026,1\n"
    assert joined(plan, first, "day,n\n25/04/2026,2\n", chunk=chunk).column("mark") == ["", ""]
    assert joined(plan, first, "day,n\n04/25/2026,2\n", chunk=chunk).column("mark") == ["x", ""]


@pytest.mark.parametrize("chunk", [100_000, 1 << 30])
def test_each_part_has_its_own_encoding(chunk):
    late = ("in,n\n" + "plain text,1\n" * 30_000 + "Zürich,café crème\n").encode("cp1252")
    result = joined(plan_of(), "in,n\na,1\n", late, "in,n\nŁódź,2\n", chunk=chunk)
    assert result.content.startswith(b"\xef\xbb\xbfin,n\na,1\n")
    assert result.content.endswith("Zürich,café crème\nŁódź,2\n".encode())


@pytest.mark.parametrize("chunk", [1, 1 << 30])
def test_parquet_parts_keep_their_types_or_take_one_that_holds_all(chunk):
    def table(*contents):
        return pq.read_table(io.BytesIO(joined(plan_of(MARK), *contents, chunk=chunk).content))

    alike = table(parquet(n=[Decimal("1.50")]), parquet(n=[Decimal("2.25")]))
    assert alike["n"].to_pylist() == [Decimal("1.50"), Decimal("2.25")]
    one = parquet(n=pa.array([1], pa.int8()), id=[2**60 + 1], mixed=[1], tags=[["a"]])
    assert table(one, parquet(mixed=["x"], n=[2.5], id=[0.5])).to_pydict() == {
        "n": [1.0, 2.5],
        "id": [str(2**60 + 1), "0.5"],
        "mixed": ["1", "x"],
        "tags": [["a"], None],
        "mark": ["x", "x"],
    }


@pytest.mark.parametrize("chunk", [12, 1 << 30])
@pytest.mark.parametrize("typed", ['{"cost":2.125,"v":"1.2"}\n', parquet(cost=[2.125], v=["1.2"])])
def test_typed_numbers_get_the_decimal_mark_of_the_csv_parts_beside_them(typed, chunk):
    plan = plan_of({"name": "f", "type": "set", "field": "twice", "formula": "{cost} * 2"})

    def lines(*contents, format="csv"):
        return joined(plan, *contents, chunk=chunk, format=format).content.decode().splitlines()

    commas = "cost;v\n1,5;a\n"
    assert lines(commas, typed)[1:] == ["1,5;a;3", "2,125;1.2;4,25"]
    assert lines(typed, "cost;v\n1,25;a\n")[1:] == ['"2,125",1.2,"4,25"', '"1,25",a,"2,5"']
    assert lines("cost;v\n1.25;a\n", typed)[1:] == ["1.25;a;2.5", "2.125;1.2;4.25"]
    assert lines(commas, typed, format="jsonl")[1] == '{"cost":2.125,"v":"1.2","twice":4.25}'


def test_json_documents_are_joined_as_json_lines():
    result = joined(plan_of(), '{"Records": [{"a":\n1}]}', '[{"b": 2}]')
    assert result.content == b'{"a":1}\n{"b": 2}\n'


@pytest.mark.parametrize("compression", ["gzip", "zstd"])
def test_a_result_is_compressed_in_pieces(compression):
    texts = ["in,n\na,1\nb,2\n", "in,n\nb,3\n"]
    packed = joined(PLAN, *texts, chunk=5, compression=compression).content
    plain = pa.CompressedInputStream(pa.BufferReader(packed), compression).read()
    assert plain == joined(PLAN, *texts).content
    with pytest.raises(Refusal, match="compressed already"):
        joined(PLAN, *texts, options=FileOptions(), format="parquet", compression=compression)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_part_with_the_first_ones_header_still_has_its_own_encoding_and_total(pack):
    rows = "".join(f"a,item {n * n},{n}\n" for n in range(20_000))
    last = f"in,name,cost\nb,Déjà payé à l'hôtel,1\n{rows}Total,,199990001\n"
    contents = [f"in,name,cost\n{rows}".encode()] * 2 + [last.encode("cp1252")]
    result = joined(PLAN, *map(pack, contents))
    assert [part.rows for part in result.summary.parts] == [20_000, 20_000, 20_001]
    assert "b,Déjà payé à l'hôtel,1,two\n".encode() in result.content
    assert "“Total,,199990001”, in “part-3”" in result.summary.notices[0]


def test_small_parts_share_a_pass_through_the_rules_and_keep_their_own_lines():
    split = {"pick": "split", "amounts": ["n"], "when": {"field": "n", "op": "gt", "value": 0}}
    plan = plan_of(lookup() | split, t=table_of("k,v\na,A\na,B\n", key=["k", "v"]))
    texts = ["in,n\na,2\na,4", "in,n\n\na,6\r", "in,n\n\na,8\na,x\na,1,2\n", "in,n\nb,1\n"]
    with mock.patch.object(enricher, "enrich_part", wraps=enricher.enrich_part) as passes:
        result = joined(plan, *texts)
    assert passes.call_count == 1
    apart = joined(plan, *texts, chunk=100)
    assert (result.content, result.rejects) == (apart.content, apart.rejects)
    assert result.summary == apart.summary
    assert "“x” on line 4 of “part-3”" in result.summary.notices[-1]


def test_a_rule_that_refuses_rows_of_one_small_part_names_that_part():
    def refuse(plan, block, inference):
        if "bad" in block.cells("in").to_pylist():
            raise Refusal("Too much.")
        return enrich_part(plan, block, inference)

    with mock.patch.object(enricher, "enrich_part", refuse), pytest.raises(Refusal, match="part-2"):
        joined(PLAN, "in,n\na,1\n", "in,n\nbad,2\n", "in,n\nb,3\n")


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_small_parts_that_are_over_a_limit_only_together_keep_their_own_cells(format):
    plan = plan_of(lookup("key_in_input"), t="k,v\na,A\nb,B\nc,C\n")
    texts = ["in,n\na,1\n", "in,n\nb,2\n", "in,n\nc,3\n"]
    whole = joined(plan, *texts, format=format).content
    with mock.patch.object(buckets, "MOST_PAIRS", 2):
        content = joined(plan, *texts, format=format).content
    assert read(content) == read(whole)
    assert [row[-1] for row in read(content)[1:]] == ["A", "B", "C"]
