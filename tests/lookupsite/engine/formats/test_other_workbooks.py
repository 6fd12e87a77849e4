"""XLS, XLSB and ODS read as XLSX does.

XlsxWriter wrote `workbooks/codes.xlsx`, and LibreOffice saved it as `codes.xls` and `codes.ods`.
`old_dates.xls` was made in the same way.
"""

import io
import struct
import zipfile
from pathlib import Path

import pytest

from lookupsite.errors import Refusal
from tests.support.engine import plan_of, read, run, zipped


def saved(kind):
    return (Path(__file__).parent / "workbooks" / f"codes.{kind}").read_bytes()


@pytest.mark.parametrize("kind", ["xls", "ods"])
def test_padded_numbers_and_merged_cells_are_those_of_xlsx(kind):
    ours, expected = (run(plan_of(), saved(each), format="jsonl") for each in (kind, "xlsx"))
    assert ours.content == expected.content
    assert b'{"k":"r4","v":"00501-1234","w":"00501-1234","region":"North"}' in ours.content
    assert read(saved(kind), sheet="Zips") == [["zip"], ["00501"], ["00501"], ["90210"]]


def test_xls_refuses_a_date_that_it_would_take_for_a_time():
    content = (Path(__file__).parent / "workbooks" / "old_dates.xls").read_bytes()
    with pytest.raises(Refusal, match="Cell B4 has a date before 1900"):
        read(content, sheet="Days")
    with pytest.raises(Refusal, match="Cell B2 has a date before 1900"):
        read(content, sheet="Moments")
    assert read(content, sheet="Times")[1:] == [["00:00:00", "-1"], ["12:00:00", "-0.123456789"]]


def changed_ods(old, new):
    with zipfile.ZipFile(io.BytesIO(saved("ods"))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    before, name, sheet = parts["content.xml"].partition(b'table:name="Zips"')
    return zipped(parts | {"content.xml": before + name + sheet.replace(old, new)})


def test_a_repeated_row_of_ods_is_padded_each_time():
    row = b'<table:table-row table:style-name="ro1"'
    cell = b'><table:table-cell office:value-type="float" office:value="501"'
    content = changed_ods(row + cell, row + b' table:number-rows-repeated="2"' + cell)
    assert read(content, sheet="Zips")[1:] == [["00501"]] * 4 + [["90210"]]


def test_ods_with_broken_xml_is_refused():
    with pytest.raises(Refusal, match="damaged"):
        read(changed_ods(b"</office:body>", b"<"))


def record(kind, layout="", *values, text=()):
    data = struct.pack(f"<{layout}", *values)
    data += b"".join(struct.pack("<I", len(each)) + each.encode("utf-16-le") for each in text)
    head = [kind] if kind < 128 else [kind % 128 + 128, kind // 128]
    return bytes([*head, len(data)]) + data


def xlsb():
    """Its second sheet has two padded codes beside a merged cell, and then a plain number."""

    def sheet(*rows, merged=b""):
        cells = (record(0, "I13x", n) + b"".join(row) for n, row in enumerate(rows))
        opening = record(129) + record(148, "4I", 0, len(rows), 0, 1) + record(145)
        return opening + b"".join(cells) + record(146) + merged + record(130)

    def word(column, text):
        return record(6, "2I", column, 0, text=[text])

    def style(format_):
        return record(47, "2H12x", 0, format_)

    styles = record(278) + record(615, "I", 1) + record(44, "H", 164, text=["00000"]) + record(616)
    styles += record(626, "I", 1) + style(0) + record(627)
    styles += record(617, "I", 2) + style(0) + style(164) + record(618) + record(279)
    tabs = (record(156, "2I", 0, n, text=[f"rId{n}", f"Tab{n}"]) for n in (1, 2))
    schemas = "http://schemas.openxmlformats.org"
    link = (
        f'<Relationship Id="rId{{}}" Type="{schemas}/officeDocument/2006/relationships/{{}}" '
        'Target="{}"/>'
    ).format
    links = (
        f'<Relationships xmlns="{schemas}/package/2006/relationships">{{}}</Relationships>'.format
    )
    book = record(131) + record(143) + b"".join(tabs) + record(144) + record(157, "26x")
    return zipped(
        {
            "_rels/.rels": links(link(1, "officeDocument", "xl/workbook.bin")),
            "xl/workbook.bin": book + record(132),
            "xl/_rels/workbook.bin.rels": links(
                link(1, "worksheet", "worksheets/b.bin")
                + link(2, "worksheet", "worksheets/a.bin")
                + link(3, "styles", "styles.bin")
            ),
            "xl/styles.bin": styles,
            "xl/worksheets/b.bin": sheet(),
            "xl/worksheets/a.bin": sheet(
                [word(0, "zip"), word(1, "state")],
                [record(5, "2Id", 0, 1, 501), word(1, "NY")],
                [record(2, "3I", 0, 1, 544 << 2 | 2)],
                [record(5, "2Id", 0, 0, 7), word(1, "PR")],
                merged=record(177, "I", 1) + record(176, "4I", 1, 2, 1, 1) + record(178),
            ),
        }
    )


def test_xlsb_keeps_zeros_and_fills_merged_cells():
    assert read(xlsb()) == [["zip", "state"], ["00501", "NY"], ["00544", "NY"], ["7", "PR"]]
