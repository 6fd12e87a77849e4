import io

import pytest
import xlsxwriter

from lookupsite.engine.formats.options import Expected, FileOptions
from lookupsite.engine.formats.reader import preview_file
from tests.support.engine import LIMITS, MARK, lookup, plan_of, read, rows_of, run, source_of


def workbook(*rows):
    with xlsxwriter.Workbook(out := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return out.getvalue()


def account(content, *needed):
    """The header's names, the lines of the records, and those of the rejects."""
    layout, head = preview_file(
        source_of(content), FileOptions(), LIMITS, 99, Expected.columns(needed)
    )
    return layout.names, head.lines.tolist(), [reject.line for reject in head.rejects]


@pytest.mark.parametrize(
    ("values", "records", "rejects"),
    [
        ("Ann\nBob\nSmith, John\nDoe, Jane\n", [2, 3], [4, 5]),
        ("Smith, John\nDoe, Jane\nRoe, Al\n", [], [2, 3, 4]),
        ("12\n1,500\n2,500\n", [2], [3, 4]),
        ("a;b\nc\nd;e\nf;g\n", [2, 3, 4, 5], []),
    ],
)
def test_a_lone_column_whose_values_hold_a_delimiter_loses_no_row(values, records, rejects):
    assert account(f"name\n{values}") == (["name"], records, rejects)


@pytest.mark.parametrize(
    "content",
    [
        "Towers\nMay\nk,v\na,1\nTotal\n",
        "Towers\n\nk, v\na, 1\nb, 2\n",
        workbook(["Towers"], [], ["k", "v"], ["a", 1], ["b"]),
    ],
    ids=["with a total", "padded", "sheet"],
)
def test_a_title_over_two_columns_is_skipped(content):
    assert account(content) == (["k", "v"], [4, 5], [])


def test_a_title_is_skipped_above_rows_that_are_yet_to_be_filled_in():
    assert account("Towers,,\nk,v,w\na,,\nb,,\n") == (["k", "v", "w"], [3, 4], [])


def test_a_title_is_skipped_where_the_table_starts_further_right():
    content = workbook(["Towers"], ["", "", "", "k", "v"], ["", "", "", "a", 1])
    assert account(content) == (["column_1", "column_2", "column_3", "k", "v"], [3], [])


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("k,v\na,1\nb,x,y,z,w\n", ["k", "v"]),
        (workbook(["k", "v"], ["a", 1], ["b", 2, "", "", "", "ask Ann"]), ["k", "v"]),
        (workbook(["k"], ["a"], ["b", "ask Ann"]), ["k"]),
    ],
    ids=["csv", "sheet", "one column"],
)
def test_a_long_row_is_rejected_and_makes_no_titles_of_those_above(content, names):
    assert account(content) == (names, [2], [3])


def test_a_note_beside_a_sheets_table_sets_its_row_aside():
    content = workbook(["k", "v"], ["a", 1, "", "see, below"], ["b", 2])
    result = run(plan_of(MARK), content, format="csv")
    assert result.content == b"k,v,mark\nb,2,x\n"
    line, reason, text = rows_of(result.rejects)[1]
    assert (line, text) == ("2", 'a,1,,"see, below"')
    assert "column D" in reason


@pytest.mark.parametrize("format", ["csv", "xlsx", "jsonl", "parquet"])
def test_a_sheet_of_rejects_alone_is_accounted_for(format):
    summary = run(plan_of(MARK), workbook(["k", "v"], ["a", 1, "x"]), format=format).summary
    assert (summary.rows_in, summary.rows_rejected) == (1, 1)


def test_a_sheets_last_column_may_lack_its_name():
    content = workbook(["k", "v"], ["a", 1, "x"], ["b", 2, "y"])
    assert account(content) == (["k", "v", "column_3"], [2, 3], [])


@pytest.mark.parametrize("top", ["Blocked\n\n", "# Blocked\n# Updated today\n"])
def test_the_name_that_is_needed_finds_the_header_of_a_lone_column(top):
    assert account(f"{top}domain\na.example\n", "domain") == (["domain"], [4], [])


@pytest.mark.parametrize("format", ["csv", "jsonl"])
@pytest.mark.parametrize(("header_end", "row_end"), [(",", ","), (",,", ",,"), (",", "")])
def test_a_header_that_ends_in_a_delimiter_makes_no_column(header_end, row_end, format):
    def result(header_end, row_end):
        text = f"k,v{header_end}\na,1{row_end}\nb,{row_end}\n" * 2
        found = run(plan_of(MARK), text, format=format)
        return found.content, found.summary.notices

    assert result(header_end, row_end) == result("", "")


def test_a_cell_under_no_name_is_never_lost():
    def text(rows):
        return "k,v,,\n" + f"{'a' * 99},1,,\n" * rows + "b,2,x,\n"

    assert run(plan_of(), text(500)).column("column_3")[-1] == "x"
    late = run(plan_of(), text(3000))
    assert late.content.startswith(b"k,v\n")
    assert rows_of(late.rejects)[1][::2] == ["3002", "b,2,x,"]
    assert b"beyond the header's last name" in late.rejects
    assert read(text(3000), key=["k"])[-1] == ["b", "2", "x", ""]
    assert run(plan_of(lookup(field="column_4"), t="k,v\nx,y\n"), text(1)).column() == ["", ""]


def test_a_note_beside_a_sheets_table_is_named_by_its_own_column():
    rows = [["k", "v"], ["a", 1], ["b", 2, "", "check"], ["c", 3], ["d", 4]]
    content = workbook(*(["", "", *row] for row in rows))
    assert b"a cell in column F," in run(plan_of(), content, format="csv").rejects


@pytest.mark.parametrize("delimiter", "|\t")
def test_a_cell_of_two_lines_stays_whole_under_a_header_that_ends_in_delimiters(delimiter):
    text = 'k|n|note||\na|1|x||\nb|2|"two\nlines"||\nc|3|y||\n'.replace("|", delimiter)
    assert run(plan_of(), text).column("note", delimiter) == ["x", "two\nlines", "y"]


@pytest.mark.parametrize(("space", "header"), [(" ", b"k,v"), ("\xa0", b"k,v,column_3")])
def test_a_space_under_no_name_does_not_cost_its_row(space, header):
    found = run(plan_of(), f"k,v,\na,1,\nb,2,{space}\nc,3,\n")
    assert (found.content.split()[0], found.column("k")) == (header, ["a", "b", "c"])
