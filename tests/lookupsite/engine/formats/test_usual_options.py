"""A lookup's remembered options, against files that do and do not need them."""

import gzip

import pytest

from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.formats.reader import read_rows
from lookupsite.engine.tables.columns import inspect_for_lookup
from lookupsite.errors import Refusal
from tests.lookupsite.engine.formats.test_workbooks import sheets
from tests.support.engine import LIMITS, source_of, zipped

TABLE = [["k", "v"], ["a", "1"], ["b", "2"]]


def later(content, options=None, **usual):
    """Column `v` of a later file."""
    source, options = source_of(content), FileOptions(**options or {})
    layout = inspect_for_lookup(source, options, FileOptions(**usual), ["k"], ["k", "v"], LIMITS)
    return [v for rows in read_rows(source, layout, LIMITS) for v in rows.cells["v"].to_pylist()]


def test_a_remembered_sheet_or_member_must_be_there():
    with pytest.raises(Refusal, match="no sheet “2026”"):
        later(sheets(**{"2025": TABLE}), sheet="2026")
    with pytest.raises(Refusal, match="no file “2026"):
        later(zipped({"2025.csv": "k,v\na,1\n"}), member="2026.csv")


@pytest.mark.parametrize("first", [TABLE, [["k", "renamed"], ["a", "3"]]])
def test_a_later_workbook_with_two_sheets_that_could_be_meant_is_asked_about(first):
    with pytest.raises(Refusal, match=r"“A” or “B”\. Set the sheet"):
        later(sheets(A=first, B=TABLE))
    assert later(sheets(A=first, B=TABLE), {"sheet": "B"}) == ["1", "2"]


def test_sheets_of_other_things_raise_no_question():
    content = sheets(A=[["Fields"], [], ["k"], ["v"]], B=TABLE, C=[["k", "w"], ["a", "3"]])
    assert later(content) == ["1", "2"]


@pytest.mark.parametrize(
    "content",
    [
        "k,v\na,1\nb,2\n",
        "k,v\na,1\nb,2\nTRAILER,2\n",
        "k,v\na,1\nb,2\nMade by the night job\n",
        sheets(A=TABLE),
        sheets(A=[*TABLE, ["END", "2"]]),
        '{"k":"a","v":1}\n{"k":"b","v":2}\n',
        '{"k":"a","v":1}\n{"k":"b","v":2}\n{"count":2}\n',
    ],
    ids=range(7),
)
def test_the_usual_footer_is_skipped_only_where_there_is_one(content):
    assert later(content, skip_footer=1) == ["1", "2"]


@pytest.mark.parametrize("last", ["", "TRAILER,9\n"])
def test_so_is_that_of_a_long_stream(last):
    content = gzip.compress(("k,v\n" + "abcdefgh,1\n" * 40_000 + last).encode())
    assert len(later(content, skip_footer=1)) == 40_000


@pytest.mark.parametrize(
    ("content", "usual"),
    [("k,v\na,1\nb,\n", {"skip_footer": 1}), ('k,v\na,"x"\nb,y\n', {"quote": "none"})],
)
def test_a_file_that_may_or_may_not_need_an_option_is_asked_about(content, usual):
    with pytest.raises(Refusal, match=f"Set {next(iter(usual))}"):
        later(content, **usual)


@pytest.mark.parametrize(
    ("rows", "usual", "values"),
    [
        ('a,"x, y"\nb,z', {"quote": "none"}, ["x, y", "z"]),
        ('"a","x"', {"quote": "none"}, ["x"]),
        ('a,"12"""\nb,z', {"quote": "none"}, ['12"', "z"]),
        ('a,"x\ny"', {"quote": "none"}, ["x\ny"]),
        ('a,"Open\nb,12"', {"quote": "none"}, ['"Open', '12"']),
        ('a,"Best" of', {"quote": "none"}, ['"Best" of']),
        (r"a,\\host", {"escape": "\\"}, [r"\\host"]),
        (r'a,"C:\temp\"', {"escape": "\\"}, ["C:\\temp\\"]),
        (r"a,12\"", {"escape": "\\"}, ['12"']),
    ],
)
def test_the_usual_quoting_gives_way_to_standard_csv(rows, usual, values):
    assert later(f"k,v\n{rows}\n", **usual) == values
