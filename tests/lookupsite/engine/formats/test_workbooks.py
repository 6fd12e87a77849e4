import io
import random

import pytest
import xlsxwriter

from lookupsite.errors import Refusal
from tests.support.engine import MARK, plan_of, read, run


def book(fill):
    with xlsxwriter.Workbook(out := io.BytesIO(), {"in_memory": True}) as made:
        fill(made)
    return out.getvalue()


def sheets(**rows_by_name):
    def fill(made):
        for name, rows in rows_by_name.items():
            sheet = made.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)

    return book(fill)


@pytest.mark.parametrize(
    ("code", "number", "shown"),
    [
        ("00000", 501, "00501"),
        ("00000", 123456, "123456"),
        (r"00000\-0000", 5011234, "00501-1234"),
        ('"ID-"000', 7, "ID-007"),
        ("000.0", -7.25, "-007.25"),
        ("[<=99999]00000;00000-0000", 501, "00501"),
        ("[<=99999]00000;00000-0000", 5011234, "00501-1234"),
        ("[<100]000;General", 1234, "1234"),
        ("0.00", 1.005, "1.005"),
        ("#,##0", 1234, "1234"),
        ("00%", 0.5, "0.5"),
    ],
)
def test_a_number_keeps_the_zeros_that_its_format_pads_it_with(code, number, shown):
    def fill(made):
        made.add_worksheet("Empty")
        sheet = made.add_worksheet("Codes")
        sheet.write_row(1, 2, ["k", "v"])
        sheet.write_row(2, 2, [5])
        sheet.write(2, 3, number, made.add_format({"num_format": code}))

    assert read(book(fill)) == [["k", "v"], ["5", shown]]


def test_a_merged_cell_fills_its_rows_but_makes_no_new_ones():
    def fill(made):
        sheet = made.add_worksheet()
        sheet.merge_range(0, 1, 0, 2, "A title")
        sheet.write_row(1, 1, ["k", "v"])
        sheet.write_column(2, 1, ["a", "b", "c"])
        sheet.merge_range(2, 2, 3, 2, "North")
        sheet.merge_range(5, 1, 6, 1, "d")
        sheet.merge_range(5, 2, 6, 2, "South")

    assert read(book(fill))[1:] == [["a", "North"], ["b", "North"], ["c", ""], ["d", "South"]]


def test_the_sheet_is_the_first_that_has_the_key():
    content = sheets(
        Cover=[["Our codes"], ["Keep them dry"]],
        Old=[["a", "b"], [1, 2]],
        New=[["k", "v"], [3, 4], ["k", "v"]],
    )
    assert read(content, key=["k"]) == [["k", "v"], ["3", "4"]]
    assert read(content)[0] == ["a", "b"]


def test_a_damaged_workbook_is_refused_or_reads_whole():
    chance, whole = random.Random(1), sheets(One=[["k", "v"], ["a", 1]])
    for _ in range(300):
        content = bytearray(whole)
        content[chance.randrange(12, len(content))] ^= 1 << chance.randrange(8)
        try:
            assert read(bytes(content)) == [["k", "v"], ["a", "1"]]
        except Refusal:
            continue


@pytest.mark.parametrize("key", [None, ["k"]])
@pytest.mark.parametrize(
    "cover",
    [
        [["Fields"], [], ["k"], ["v"]],
        [["k", "v"]],
        [["Fields"], ["k", "The key"], ["v", "Its value"]],
        [["Our codes"], ["Keep them dry"]],
    ],
)
def test_a_cover_is_passed_over_even_if_it_lists_the_columns(cover, key):
    assert read(sheets(A=cover, B=[["k", "v"], ["a", "b"]]), key=key) == [["k", "v"], ["a", "b"]]


def test_a_first_sheet_of_one_column_is_a_table():
    content = sheets(A=[["city"], ["New York"], ["Oslo"]], B=[["k", "v"], ["a", "b"]])
    assert read(content) == [["city"], ["New York"], ["Oslo"]]


def test_a_merged_number_is_pointed_out():
    def fill(made):
        sheet = made.add_worksheet()
        sheet.write_row(0, 0, ["k", "cost"])
        sheet.write_column(1, 0, ["a", "b", "c"])
        sheet.merge_range(1, 1, 3, 1, 30)

    [notice] = run(plan_of(MARK), book(fill), format="csv").summary.notices
    assert "2 rows took a number from a merged cell above, the first on line 3" in notice
