import io
import random

import pytest
import xlsxwriter

from lookupsite.errors import Refusal
from tests.support.engine import read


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
