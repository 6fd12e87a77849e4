"""Totals and notes under the last record, in every kind of file that has rows."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookupsite.engine.formats.footers import NOTED_ROWS, count_footer, ends_in_records
from tests.lookupsite.engine.formats.test_headers import workbook
from tests.support.engine import MARK, plan_of, read, rows_of, run, seeded

BILL = "name,day,cost\nShell,Mon,10\nBP,Tue,30.5\n"
KEPT = rows_of(BILL.encode())


def as_sheet(text):
    return workbook(
        *(
            [float(c) if c[:1].isdigit() and " " not in c else c for c in row]
            for row in rows_of(text.encode())
        )
    )


FORMS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode() + b"\x1a",
    "gzip": lambda text: gzip.compress(text.encode()),
    "utf-16": lambda text: text.encode("utf-16"),
    "sheet": as_sheet,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "footer",
    [
        "Total,,40.5\n",
        ",TOTAL,40.50",
        ",,40.5\n",
        "Grand total,,99\n",
        "\nTotal,,40.5\n\nFor internal use only\n",
        "Total,,40.5\nFor internal use only\n",
        ",,\nPrices exclude tax,,\nSource: our own books,,\n",
        "(2 rows)\n",
        "# END 2 entries\n",
        "# END, 2 entries\n",
        "EOF\n",
        "```\n",
        "Source: IMF,,\n",
        "\nSource: IMF,,\n",
        "Account total,,40.5\n",
        "Total cost (USD),,40.5\n",
        "Total,,40.5\n\nAcme\n",
        "Subtotal,,40.5\nTax,,4\nTotal,,44.5\n",
    ],
)
def test_a_total_and_notes_are_skipped_and_reported(footer, form):
    content = FORMS[form](BILL + footer)
    assert read(content) == KEPT
    [notice] = run(plan_of(MARK), content).summary.notices
    assert "at the end" in notice


@pytest.mark.parametrize(
    "last",
    [
        "Total,Wed,25\n",
        "Total,,25\n",
        "Total Energies,,40\n",
        "Total,Wed,\n",
        "\nEsso,,\n",
        "\nEsso,Wed,5\n",
        'Esso,Wed,"5\n\nand some more words"\n',
        "A much longer name,,\n",
        "\nBank of America,,\n",
        "\nInternational Business Machines,,\n",
        "\nEsso Ltd.,,\n",
        "Total,Wed,40.5\n",
        "Total Energies,,40.5\n",
    ],
)
def test_a_last_record_that_only_looks_like_a_footer_is_kept(last):
    assert read(BILL + last) == [*KEPT, rows_of(last.encode())[-1]]


def test_a_total_that_does_not_add_up_is_pointed_out():
    [notice] = run(plan_of(MARK), BILL + "Total,,25\n").summary.notices
    assert "kept among the records: “Total,,25”" in notice


@pytest.mark.parametrize(
    "content",
    [
        "name,n,cost\nShell,1,10\nBP,2,30\nTotal,3,25\n",
        "name,cost\nShell,10\nBP,30\nTotal Energies,40\n",
        "id,name,cost\n1,Shell,10\n2,BP,30\n9999,Total,40\n",
        BILL + "Account total,,25\n",
        BILL + "Subtotal,,40.5\nEsso,Wed,1\n",
    ],
)
def test_a_row_that_may_be_a_total_or_a_record_is_kept_and_pointed_out(content):
    summary = run(plan_of(MARK), content).summary
    [notice] = summary.notices
    assert summary.rows_in == content.count("\n") - 1
    assert "1 row named like a total was kept" in notice


@pytest.mark.parametrize(("form", "chunk"), [("plain", 9), ("plain", 999), ("sheet", 999)])
def test_a_total_inside_joined_files_is_pointed_out(form, chunk):
    content = FORMS[form](BILL + "Total,,40.5\n" + BILL)
    total, header = run(plan_of(MARK), content, chunk=chunk, format="csv").summary.notices
    assert "1 row named like a total was kept" in total
    assert "repeating the header" in header


def test_a_last_comment_is_no_row_of_a_list_unless_its_values_start_so():
    assert read("ip\n192.0.2.1\n# END 1 entries\n") == [["ip"], ["192.0.2.1"]]
    assert read("rank\n# 1\n# 2\n") == [["rank"], ["# 1"], ["# 2"]]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("last", "kept"), [("Total,,12000\n\nFor internal use only\n", 0), ("Total,Wed,2\n", 1)]
)
def test_the_footer_of_a_long_file_is_found_too(form, last, kept):
    content = FORMS[form]("name,day,cost\n" + f"{'Shell' * 20},Mon,2\n" * 6000 + last)
    summary = run(plan_of(MARK), content, chunk=100_000, format="csv").summary
    assert (summary.rows_in, len(summary.notices)) == (6000 + kept, 1 - kept)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rows", [2, 6000])
def test_skip_footer_overrules_the_guess(form, rows):
    body = "name,day,cost\n" + f"{'Shell' * 20},Mon,2\n" * rows
    assert len(read(FORMS[form](body + "TRAILER,x,1\nEND,x,2\n\n"), skip_footer=2)) == rows + 1
    assert len(read(FORMS[form](body + f"Total,,{2 * rows}\n"), skip_footer=0)) == rows + 2


CELLS = st.sampled_from(
    [
        "",
        "",
        "Shell",
        "BP",
        "1",
        "2",
        "9",
        " and so",
        "Total",
        "Net total",
        "# END",
        "Note: x",
        "VAT",
    ]
)


@seeded(300)
@given(st.lists(st.lists(CELLS, min_size=1, max_size=5), min_size=6, max_size=8), st.booleans())
def test_the_quick_look_at_the_last_rows_misses_no_footer(rows, is_whole):
    notes = {}
    rows = [row for row in rows if any(row)]
    if len(rows) > NOTED_ROWS and ends_in_records(rows[0], rows[-NOTED_ROWS:]):
        assert (count_footer(rows[:1], rows[1:], is_whole, notes, ","), notes) == (0, {})


@pytest.mark.parametrize("table", [BILL, "name\nShell\nBP\n"])
def test_a_table_may_lie_between_markdown_fences(table):
    assert read(f"```csv\n{table}```\n", key=["name"]) == rows_of(table.encode())


@pytest.mark.parametrize(
    ("row", "is_noted"),
    [(",,EUR", True), ("-,-,[m2]", True), ("Esso,,n/a", False), (",,5", False), ("-,,", False)],
)
def test_a_row_of_units_under_the_header_is_kept_with_a_notice(row, is_noted):
    result = run(plan_of(MARK), BILL.replace("\n", f"\n{row}\n", 1))
    assert result.summary.rows_in == 3
    assert [
        f"like units, and was kept among the records: “{row}”" in n for n in result.summary.notices
    ] == [True] * is_noted


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("end", ["", "\n", "\n\n\n", "\n,\n \n,"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_blank_lines_are_counted_unless_they_end_the_file(newline, end, pack):
    def notices(text, **sizes):
        content = pack((text + end).replace("\n", newline).encode())
        return run(plan_of(MARK), content, **sizes).summary.notices

    assert notices('k,v\na,"1\n\n2"\nb,2') == []
    for sizes in ({}, {"chunk": 7, "block": 5}):
        said = notices('# Codes\nk,v\n\na,"1\n\n2"\n,\n# gone\n \nb,2\n\nc,3', **sizes)
        assert "4 blank lines among the rows were skipped." in said


def test_blank_rows_of_a_sheet_are_counted():
    content = workbook(["k", "v"], [], ["a", 1], [], [], ["b", 2], [" "])
    notices = run(plan_of(MARK), content, format="csv").summary.notices
    assert notices == ["3 blank lines among the rows were skipped."]
