import io
import random
import re
import zipfile
from datetime import datetime

import pytest
import xlsxwriter

from lookupsite.engine.formats.workbook.other_kinds import CalamineWorkbook
from lookupsite.engine.formats.workbook.package import write_parts
from lookupsite.engine.formats.workbook.reader import members_of
from lookupsite.engine.formats.workbook.xlsx import XlsxWorkbook
from lookupsite.errors import Refusal
from tests.support.engine import MARK, plan_of, read, run, source_of, zipped


def book(fill):
    with xlsxwriter.Workbook(out := io.BytesIO(), {"in_memory": True}) as made:
        made.set_properties({"created": datetime(2026, 1, 1)})  # the same bytes each time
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


STYLES = "".join(f'<xf numFmtId="{number}"/>' for number in (0, 2, 14, 22, 46, 164, 165))
CODES = '<numFmt numFmtId="164" formatCode="TT.MM.JJ"/><numFmt numFmtId="165" formatCode="0.0%"/>'
TEXTS = [
    *(
        "a",
        " b ",
        "",
        "é😀",
        "&amp;lt;&quot;&gt;",
        "x\r\ny\r",
        "&#x41;&#13;b",
        "_x000D__x005F_x0041_",
    ),
    *("_xD83D__xDE00_", "c<!-- <c> -->d", "a>b"),
]
ODD_CELLS = [
    *('t="b"><v>1</v>', 't="b"><v>0</v>', 't="e"><v>#N/A</v>', 't="d"><v>2020-01-02T03:04:05</v>'),
    *("><v>abc</v>", "><v> 1 </v>", "><v>-0</v>", "><v/>", "><f>A1&gt;2</f>", 't="s"><v></v>'),
    *("s='99'><v>1e+20</v>", "><v>.5</v>", "><v>1e</v>", "><v>999999999999999.9</v>", "><v>-</v>"),
]


def made_of(rows, shared="", after="", from_1904=False, encoding="utf-8"):
    styles = f"<styleSheet><numFmts>{CODES}</numFmts><cellXfs>{STYLES}</cellXfs></styleSheet>"
    write_parts(out := io.BytesIO(), styles, "", from_1904)
    parts = {name: zipfile.Path(out, name).read_bytes() for name in zipfile.ZipFile(out).namelist()}
    sheet = f"<worksheet><sheetData>{rows}</sheetData>{after}</worksheet>"
    declaration = f'<?xml version="1.0" encoding="{encoding}"?>\n'
    parts["xl/worksheets/sheet1.xml"] = (declaration + sheet).encode(encoding)
    return zipped(parts | {"xl/sharedStrings.xml": f"<sst>{shared}</sst>"})


def some_text(chance):
    runs = [
        f"""<t{chance.choice(["", ' xml:space="preserve"'])}>{chance.choice(TEXTS)}</t>"""
        for _ in range(2)
    ]
    return chance.choice([runs[0], "<r>{}</r><r><rPr/>{}</r><rPh><t>z</t></rPh>".format(*runs)])


def some_cell(chance):
    number = chance.choice([-1, 1, 1]) * chance.random() * 10.0 ** chance.randrange(-14, 19)
    day = chance.choice([chance.randrange(70), chance.randrange(50_000), 2_958_466])
    day += chance.choice([0, chance.randrange(86_400) / 86_400, chance.random()])
    spelled = format(number, chance.choice(["", ".17G", ".16g", ".3f", ".0f", ".2e", ".20f"]))
    return chance.choice(
        [
            *[f's="{chance.choice([0, 1, 6])}"><v>{spelled}</v>'] * 4,
            f's="{chance.randrange(2, 6)}" t="n"><f>1</f><v>{day}</v>',
            f't="s"><v>{chance.randrange(20)}</v>',
            f't="inlineStr">\n<is>{some_text(chance)}</is>',
            f't="str"><v>{chance.choice(TEXTS)}</v>',
            chance.choice(ODD_CELLS),
        ]
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_sheet_is_read_as_calamine_reads_it(seed, monkeypatch):
    monkeypatch.setattr("lookupsite.engine.formats.workbook.xlsx._PIECE_BYTES", 4001)
    chance, rows = random.Random(seed), []
    for line in sorted(chance.sample(range(3, 900), 600)):
        places = [f'r="{letter}{line}"' * (seed % 2) for letter in "BCDEFGH"]
        cells = (f"<c {at} {some_cell(chance)}</c>" for at in places if chance.random() < 0.8)
        rows.append(f'<row r="{line}" spans="1:9">{"".join(cells)}<c s="1"/></row>')
    shared = "<si/>" + "".join(f"<si>{some_text(chance)}</si>" for _ in range(20))
    merged = "".join(f'<mergeCell ref="C{n}:D{n + 3}"/>' for n in range(1, 900, 9))
    source = source_of(
        made_of("".join(rows), shared, f"<mergeCells>{merged}</mergeCells>", seed > 3)
    )
    ours = XlsxWorkbook(source, members_of(source)).load("Sheet1")
    theirs = CalamineWorkbook(source).load("Sheet1")
    assert (ours.lines.tolist(), ours.last_line) == (theirs.lines.tolist(), theirs.last_line)
    for one, other in zip(ours.texts(0, 900), theirs.texts(0, 900), strict=True):
        assert one == other
    assert (ours.cells.kinds[ours.cells.codes] == theirs.cells.kinds[theirs.cells.codes]).all()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "cp1252"])
def test_xml_may_have_prefixes_and_another_encoding(encoding):
    cell = "<x:row><x:c t = 'str'><x:v>{}</x:v></x:c></x:row>".format
    content = made_of(
        cell("k") + cell("é<![CDATA[&<]]>"), after="<xdr:row>9</xdr:row>", encoding=encoding
    )
    assert read(content) == [["k"], ["é&<"]]


@pytest.mark.parametrize(
    "cell",
    [
        *('<c t="s"><v>1</v></c>', '<c t="s"><v>x</v></c>', '<c t="x"><v>1</v></c>', "<c><v>1</v>"),
        *(
            '<c r="$"><v>1</v></c>',
            '<c t="str"><v>&nbsp;</v></c>',
            '<c t="n"><v>x</v></c>',
            '<c r="',
        ),
        *('<c t="str"><v>&#99999999;</v></c>', "<!--", '<mergeCell ref="12"/>'),
        *("<c><v>1</v></d>", "<d><v>1</v></c>", "\0\0", "<a>" * 300 + "</a>" * 300),
    ],
)
def test_a_sheet_that_makes_no_sense_is_refused(cell):
    with pytest.raises(Refusal, match="damaged"):
        read(made_of(f"<row>{cell}</row>", "<si><t>a</t></si>"))


def test_any_change_to_a_sheets_xml_is_read_or_refused():
    chance, outcomes = random.Random(1), set()
    whole = "".join(f"<row><c {some_cell(chance)}</c></row>" for _ in range(12))
    for _ in range(200):
        at = chance.randrange(len(whole))
        rows = whole[:at] + chance.choice("<>/\"'&!? 9c") + whole[at + chance.randrange(9) :]
        try:
            outcomes.add(bool(read(made_of(rows, "<si/>" * 20))))
        except Refusal as refusal:
            outcomes.add(refusal.code)
    assert outcomes == {True, "unreadable"}


SHEET, STRINGS, STYLES_PART = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/styles.xml"
LINKS, BOOK = "xl/_rels/workbook.xml.rels", "xl/workbook.xml"
DATED = [["k", "v"], ["New York", "2023-03-15"]]


def dated_parts():
    def fill(made):
        sheet = made.add_worksheet()
        sheet.write_row(0, 0, ["k", "v"])
        sheet.write(1, 0, "New York")
        sheet.write(1, 1, 45000, made.add_format({"num_format": 14}))
        made.add_worksheet().write_column(0, 0, ["other", "rows"])

    with zipfile.ZipFile(io.BytesIO(book(fill))) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        (
            STRINGS,
            "<si><t>New York</t>",
            '<si xml:space="preserve"><r><t>New </t></r><r><t>York</t></r>',
        ),
        (SHEET, "45000</v>", "45000</v><extLst><ext><v>9</v></ext></extLst>"),
        (SHEET, "45000", "&#52;5000"),
        (SHEET, "</worksheet>", "</worksheet><!-- the end -->"),
        (SHEET, "UTF-8", "utf-16"),
        (BOOK, "UTF-8", "utf-16"),
        (BOOK, "</sheets>", '<sheet name="Module1" state="veryHidden" r:id=""/></sheets>'),
        (LINKS, "worksheets/", r"worksheets\\\\"),
        (
            STYLES_PART,
            r"(<cellXfs[^>]*>)(<xf[^>]*>)",
            r"\1<AlternateContent><Choice>\2</Choice><Fallback>\2</Fallback></AlternateContent>",
        ),
    ],
)
def test_other_programs_spell_a_workbook_in_other_ways(part, old, new):
    parts = dated_parts()
    parts[part], count = re.subn(old, new, parts[part])
    assert count
    assert read(zipped(parts)) == DATED


@pytest.mark.parametrize("name", ["styles.xml", "sharedStrings.xml"])
def test_a_part_is_where_the_workbook_says(name):
    parts = dated_parts()
    parts["xl/other.xml"] = parts.pop(f"xl/{name}")
    with pytest.raises(Refusal, match="damaged"):
        read(zipped(parts))
    assert read(zipped(parts | {LINKS: parts[LINKS].replace(name, "other.xml")})) == DATED


@pytest.mark.parametrize("left", ["", '<?xml version="1.0"?>', "<html/>"])
def test_the_next_sheet_does_not_stand_in_for_one_that_is_lost(left):
    with pytest.raises(Refusal, match="damaged"):
        read(zipped(dated_parts() | {SHEET: left}))


@pytest.mark.parametrize(
    ("days", "shown"),
    [("-18260", "1850-01-01"), ("-1.25", "1899-12-28T18:00:00"), ("-693593", "0001-01-01")],
)
def test_a_date_may_lie_before_1900(days, shown):
    parts = dated_parts()
    assert read(zipped(parts | {SHEET: parts[SHEET].replace("45000", days)}))[1][1] == shown
