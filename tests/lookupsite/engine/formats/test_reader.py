import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.formats.reader import first_block, inspect_file
from lookupsite.engine.limits import Limits
from lookupsite.errors import Refusal
from tests.support.engine import read, source_of, zipped

CLEAN = [["id", "name", "cost"], ["1", "a b", "9"], ["2", "c", "10"]]
BODY = "id,name,cost\n1,a b,9\n2,c,10\n"


@pytest.mark.parametrize(
    "content",
    [
        "Monthly report\n\n" + BODY,
        "Monthly report,,\nMay 2026,,\n,,\n" + BODY,
        '"Report" for May\n' + BODY,
        "Report, May 2026\n" + BODY.replace(",", ";"),
        '# made by a tool, "v2\n#\n' * 300 + BODY,
        "sep=|\r\n" + BODY.replace(",", "|"),
        "\n \n" + BODY.replace("\n", "\r\r\n") + ' , ,""\n',
        'id, name, cost\n1, "a b", 9\n2, c, 10\n',
        ' id ,"name" ,cost\n1,"a b"  ,9,,\n2,c,10,,',
        BODY.encode("utf-16-le"),
        BODY.encode("utf-16-be"),
        gzip.compress(BODY[:20].encode()) + gzip.compress(BODY[20:].encode()),
        '{\n "id": 1,\n "name": "a b", "cost": 9\n}\n{\n "id": 2, "name": "c",\n "cost": 10}\n',
        BODY + "\x1a",
        BODY.rstrip() + "\x1a",
        '[{"id": 1, "name": "a b", "cost": 9}, {"id": 2, "name": "c", "cost": 10}]\r\n\x1a',
        "\ufeff\ufeff" + BODY,
    ],
    ids=range(17),
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(content):
    assert read(content) == CLEAN


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ("#id,name\n1,a\n#2,b\n", {}, [["#id", "name"], ["1", "a"], ["#2", "b"]]),
        (",a\n0,x\n", {}, [["column_1", "a"], ["0", "x"]]),
        ("a,b,c\n1\n2\n", {}, [["a", "b", "c"], ["1", "", ""], ["2", "", ""]]),
        ('city\nNew York\n""\na;b\n', {}, [["city"], ["New York"], [""], ["a;b"]]),
        ("a;b\n1,5;2,5\n3,5;4,5\n", {}, [["a", "b"], ["1,5", "2,5"], ["3,5", "4,5"]]),
        ("[id],{name}\n1,a\n", {}, [["[id]", "{name}"], ["1", "a"]]),
        (
            'x,"a;b"\ny,"c;d"\n',
            {"header": False},
            [["column_1", "column_2"], ["x", "a;b"], ["y", "c;d"]],
        ),
        ("# note\na,\nb,1\n", {"header": False}, [["column_1", "column_2"], ["a", ""], ["b", "1"]]),
        ("x,y\na,b\n1,2\n", {"skip_rows": 1}, [["a", "b"], ["1", "2"]]),
        ("a,b\nx\0y,1\n", {}, [["a", "b"], ["x\0y", "1"]]),
        ("a\1b\n1\0012\n", {"delimiter": "\1"}, [["a", "b"], ["1", "2"]]),
        ("a:b\n1:2\n", {"delimiter": ":"}, [["a", "b"], ["1", "2"]]),
        ("a,b\nя,1\n".encode("cp1251"), {"encoding": "Windows-1251"}, [["a", "b"], ["я", "1"]]),
    ],
)
def test_what_only_looks_odd_is_kept(content, options, rows):
    assert read(content, **options) == rows


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\n , \n", "empty"),
        (bytes(range(256)) * 9, "not a table"),
        (b"%PDF-1.7\n1 0 obj\n", "not a table"),
        (gzip.compress(b"a,b\n" + b"1,2\n" * 9999)[:60], "cut off"),
        (zipped({"a": "a,b\n1,2\n"})[:-9], "cut off"),
        (zipped({"a": "a", "b": "b"}), "2 files"),
        (zipped({"xl/workbook.xml": "<"}), "damaged"),
        (gzip.compress(zipped({"a": "a"})), "another archive"),
        (b"PAR1\x15\x04 and no more", "Parquet file is cut off"),
        ('[{"a":1},\n{"a":', "Line 2: .*cut off"),
        ('[{"a":1},\n\n{"a" 1}]', "Line 3: .*not valid"),
        ('[{"a":1}]\n[{"a":2}]', "Line 2: .*other text"),
        ('a,b\n1,2\n"x\ny","open\n3,4\n', "Line 4: A quote"),
        ('a,b\n1,"open\n2,"x"\n', "Line 2: A quote"),
        ("a,b\n1,2\n".encode("utf-16")[:-1], "utf-16"),
    ],
    ids=lambda each: each if isinstance(each, str) and each.isprintable() else "",
)
def test_a_file_that_cannot_be_read_gets_a_plain_explanation(content, said):
    with pytest.raises(Refusal, match=said):
        read(content)


@pytest.mark.parametrize(
    ("content", "limits", "said"),
    [
        ("a,b\n" * 99, {"file_bytes": 100}, "size limit of 100 bytes"),
        (gzip.compress(b"a,b\n" * 999), {"file_bytes": 100}, "after unpacking"),
        (zipped({"a": "a,b\n" * 999}), {"file_bytes": 200}, "after unpacking"),
        ("a,b,c\n1,2,3\n", {"columns": 2}, "limit of 2 columns"),
        ('{"a":1}\n{"b":1,"c":1}', {"columns": 2}, "limit of 2 columns"),
        ("a,b\n1,2\n1,123456\n", {"cell_bytes": 5}, "Line 3: A cell is over"),
        ('{"a":1}\n{"a":"123456"}', {"cell_bytes": 5}, "Line 2: A cell is over"),
        ("a,b\n" * 20 + '1,"' + "x\n" * (3 << 20), {}, "Line 21: .*quote.*1 MB"),
        ("a,b\n" * 20 + "x" * (9 << 20), {}, "Line 21: A cell is over the limit of 1 MB"),
        ('{"a":1}\n{"a":[[[1]]]}', {"json_depth": 3}, "Line 2: .*3 levels"),
        (zipped({"xl/workbook.xml": " " * 9999}), {"workbook_bytes": 900}, "workbook is over"),
    ],
    ids=range(11),
)
def test_each_limit_is_refused_by_name(content, limits, said):
    with pytest.raises(Refusal, match=said):
        read(content, limits=Limits(**limits))


def test_a_long_id_that_parquet_stores_as_a_float_keeps_its_digits():
    pq.write_table(pa.table({"id": [123456789012.0, None, -1e10, 0.5]}), file := io.BytesIO())
    assert read(file.getvalue())[1:] == [["123456789012"], [""], ["-10000000000"], ["0.5"]]


@pytest.mark.parametrize("line", ["x" * 999 + ",1\n", f'{{"a": "{"x" * 999}"}}\n'], ids=range(2))
def test_the_head_is_as_long_as_is_asked_for(line):
    source = source_of(line.replace("x", "h") + line * 2000)
    layout = inspect_file(source, FileOptions(), Limits())
    assert 1000 < first_block(source, layout, Limits(), 1 << 20).size < 1100


def test_text_before_json_is_named():
    with pytest.raises(Refusal, match=r"Line 1: .*starts only on line 2"):
        read('// exported today\n[{"a":1,"b":2}]', "data.json")


def test_a_cell_may_be_as_large_as_the_limit():
    assert read('a,b\n"1""345",12345\n', limits=Limits(cell_bytes=5))[1] == ['1"345', "12345"]


@pytest.mark.parametrize("options", [{"encoding": "rot13"}, {"delimiter": "ab"}, {"skip_rows": -1}])
def test_a_bad_option_is_named(options):
    with pytest.raises(Refusal, match=next(iter(options))):
        read(BODY, **options)


@pytest.mark.parametrize("name", ["file", "file.json"])
@pytest.mark.parametrize(
    "content", ['[["id","n"],["a",1]]', "[\n [1, 2]\n]", '["id","n"]\n["a",1]']
)
def test_json_arrays_of_values_are_refused_as_such(content, name):
    with pytest.raises(Refusal, match="arrays of values"):
        read(content, name)
