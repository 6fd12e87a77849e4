import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookupsite.errors import Refusal
from tests.lookupsite.engine.runner import splitter
from tests.support.engine import (
    MARK,
    lookup,
    plan_of,
    rows_of,
    run,
    seeded,
    table_of,
)

CELLS = st.text('ab ,;"\r\né', max_size=6) | st.sampled_from(["a", "b", "x" * 70])
TABLE = {"a": 'say "one", twice', "b": "two\nlines"}


def spelled(cell, quote):
    special = any(character in cell for character in ',"\r\n')
    return '"' + cell.replace('"', '""') + '"' if quote or special else cell


@seeded(150)
@given(
    st.lists(st.lists(st.tuples(CELLS, st.booleans()), min_size=3, max_size=3), max_size=12),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["out", "c"]),
    st.integers(5, 200),
    st.integers(1, 200),
)
def test_any_csv_in_any_chunks_equals_a_row_by_row_reference(rows, newline, field, chunk, block):
    rule = lookup() | {"output": [{"field": field, "column": "v"}]}
    plan = plan_of(rule, t=table_of([("k", "v"), *TABLE.items()]))
    text, expected = "in,b,c" + newline, "in,b,c" + ",out" * (field == "out") + newline
    for row in rows:
        cells = [spelled(*cell) for cell in row]
        text += ",".join(cells) + newline
        if any(cell.strip(" ") for cell, _ in row):
            cells += [""] * (field == "out")
            if found := TABLE.get(row[0][0].strip()):
                cells[-1] = spelled(found, False)
            expected += ",".join(cells) + newline
    result = run(plan, text, chunk=chunk, block=block, skip_rows=0, delimiter=",")
    assert result.content.decode() == expected


def test_the_splitter_agrees_with_pythons_csv():
    plan = plan_of(MARK)
    for seed in range(150):
        splitter.check(plan, seed)


def test_cells_that_look_like_rows_are_found_out():
    out = io.StringIO()
    rows = [("n", "note"), *((str(n), "first\n" + "1,looks like a row\n" * 900) for n in range(9))]
    csv.writer(out).writerows(rows)
    result = run(plan_of(MARK), out.getvalue(), chunk=20_000)
    assert [tuple(row[:2]) for row in rows_of(result.content)] == rows
    assert result.redone


def test_rejects_and_faults_name_the_files_own_lines():
    text = "Title\n\nin,n\n" + 'a,"two\nlines"\n' * 50
    result = run(plan_of(MARK), text + "a,1,surplus\n" + "a,1\n" * 50, chunk=64)
    assert rows_of(result.rejects)[1][::2] == ["104", "a,1,surplus"]
    assert (result.summary.rows_in, result.summary.rows_rejected) == (101, 1)
    with pytest.raises(Refusal, match=r"Line 104: A quote"):
        run(plan_of(MARK), text + 'a,"open\n' + "a,1\n" * 50, chunk=64)


@pytest.mark.parametrize("chunk", [100_000, 1 << 30])
def test_an_encoding_that_shows_late_holds_for_the_whole_file(chunk):
    text = "in,n\n" + "plain text,1\n" * 30_000 + "Zürich,café crème\n"
    result = run(plan_of(lookup(), t="k,v\nZürich,Suisse\n"), text.encode("cp1252"), chunk=chunk)
    assert result.content.startswith(b"\xef\xbb\xbfin,n,out\n")
    assert result.content.endswith("Zürich,café crème,Suisse\n".encode())


def test_a_second_encoding_in_one_file_is_refused_by_line():
    content = "in,n\nZürich,1\n".encode() + b"plain text,1\n" * 30_000 + b"caf\xe9,1\n"
    with pytest.raises(Refusal, match=r"Line 30003: .*encoding"):
        run(plan_of(MARK), content, chunk=100_000)


def test_json_lines_keep_their_order_and_their_bad_lines():
    lines = [json.dumps({"in": "a", "n": n}) for n in range(40)]
    lines[25], lines[30] = '{"in": ', "[1]"
    result = run(plan_of(lookup(), t="k,v\na,b\n"), "\r\n".join(lines), chunk=90, block=50)
    assert [json.loads(line) for line in result.content.splitlines()] == [
        {"in": "a", "n": n, "out": "b"} for n in range(40) if n not in (25, 30)
    ]
    assert [row[0] for row in rows_of(result.rejects)[1:]] == ["26", "31"]


RECORDS = st.fixed_dictionaries(
    {"in": st.sampled_from("ab")},
    optional={"x": st.sampled_from(['},{"in":1},{', [{"in": "a"}, {}, {"y": [{}, {}]}], "é"])},
)


@seeded(150)
@given(
    st.lists(RECORDS | st.none(), max_size=8).filter(lambda records: records[:1] != [None]),
    st.sampled_from([None, 1]),
    st.sampled_from(["", "\r\n" * 20]),
    st.integers(3, 90),
)
def test_a_json_array_in_any_chunks_is_the_same_as_whole(records, indent, ending, chunk):
    plan = plan_of(
        {"name": "d", "type": "drop", "when": {"field": "in", "op": "equals", "value": "a"}}
    )
    text = json.dumps(records, indent=indent, ensure_ascii=False) + ending
    whole, cut = run(plan, text), run(plan, text, chunk=chunk)
    assert json.loads(cut.content) == [each for each in records if each and each["in"] == "b"]
    assert (cut.content, cut.rejects) == (whole.content, whole.rejects)


@pytest.mark.parametrize("indent", [None, 2])
def test_the_chunks_of_a_json_array_find_its_records_past_inner_arrays(indent):
    records = [{"n": n, "items": [{"n": n}] * 5, "text": '},{"n":0}'} for n in range(200)]
    text = json.dumps(records, indent=indent)
    result = run(plan_of(MARK), text, chunk=len(text) // 7, format="jsonl")
    assert [json.loads(line)["n"] for line in result.content.splitlines()] == list(range(200))
    assert not result.redone


@pytest.mark.parametrize("chunk", [5, 9, 10, 1 << 30])
@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("", "Line 6: .*never closes"),
        ('{"n":1}', "Line 6: .*never closes"),
        ('{"n":1}]\n[{"n":2}]', "Line 7: .*other text follows"),
        ('{"n":"1\n},{"n":2}]', "Line 6: .*not valid"),
    ],
)
def test_a_damaged_json_array_is_refused_by_line_in_any_chunks(ending, said, chunk):
    with pytest.raises(Refusal, match=said):
        run(plan_of(MARK), "[" + '{"n":1},\n' * 5 + ending, chunk=chunk)


def test_short_rows_are_padded_and_removed_fields_leave_no_trace():
    plan = plan_of(MARK, remove_fields=["B", "mark"])
    assert run(plan, 'a,b,c,d\n1,2,"3",4\n1\n1,2,3,4\n').content == b'a,c,d\n1,"3",4\n1,,\n1,3,4\n'
    assert run(plan, "a,b\n1,2\n,2\n3,4").content == b'a\n1\n""\n3'


def test_blank_and_repeated_headers_are_renamed_and_the_rest_keep_their_bytes():
    result = run(plan_of(MARK), '"id",, id ,x \n1,2,3,4\n')
    assert result.content == b'"id",column_2,id_2,x ,mark\n1,2,3,4,x\n'


def test_a_file_with_no_header_gets_none():
    assert run(plan_of(MARK), "1,2\n3,4\n", header=False).content == b"1,2,x\n3,4,x\n"


def test_a_result_with_no_columns_is_refused():
    with pytest.raises(Refusal, match="no columns"):
        run(plan_of(remove_fields=["a", "b"]), "a,b\n1,2\n")


def test_a_lone_header_is_no_title_if_the_rules_read_it():
    plan = plan_of(lookup("prefix"), t="k,v\nMozilla,browser\n")
    result = run(plan, "in\nMozilla (X11; Linux)\ncurl (a; b)\n")
    assert result.content == b"in,out\nMozilla (X11; Linux),browser\ncurl (a; b),\n"
    assert run(plan, "in\nin;n\nMozilla;1\n").content == b"in;n;out\nMozilla;1;browser\n"


def test_one_bad_byte_does_not_change_how_the_other_lines_are_read():
    with pytest.raises(Refusal, match=r"Line 4: .*utf-8"):
        run(plan_of(MARK), "in,b\né,Zürich\né,x\n".encode() + b"a,\xe9\n")
    result = run(plan_of(), '{"in":"é"}\n'.encode() + b'{"in":"\xff"}\n{"in":1}\n')
    assert result.content.decode() == '{"in":"é"}\n{"in":1}\n'
    assert rows_of(result.rejects)[1][::2] == ["2", r'{"in":"\xff"}']


@pytest.mark.parametrize("title", ["Report\n", "Report,2026\n"])
def test_a_title_that_looks_like_a_header_gives_way_to_the_line_with_the_fields(title):
    assert run(plan_of(lookup(), t="k,v\na,b\n"), title + "in,n,m\n").content == b"in,n,m,out\n"


def test_a_row_that_holds_a_missing_fields_name_is_not_taken_for_the_header():
    with pytest.raises(Refusal, match="no field “in”"):
        run(plan_of(lookup(), t="k,v\na,b\n"), "country,n\nUS,1\nIN,2\n")
