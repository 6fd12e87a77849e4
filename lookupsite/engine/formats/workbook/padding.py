"""Numbers that an XLSX sheet shows with leading zeros, such as postcodes.

Calamine reads no number formats.
"""

import operator
import re
import zipfile
from collections import defaultdict
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat

from xlsxwriter.utility import xl_cell_to_rowcol

from lookupsite.errors import Refusal

_PIECE = re.compile(r'"([^"]*)"|\\(.)|([0#])|([-/ ()+:])|(_.|\[\$-[^]]*]|\[[A-Za-z]+])')
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+(?:\.\d+)?)]")
_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "<>": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_MOST_CELLS = 200_000_000
_MOST_XML_BYTES = 24 << 20  # parsed, it takes up to 20 times as much
_MOST_FORMATS = 255


class Padding:
    """The cells of one sheet whose format pads. Rows and columns count from 0."""

    def __init__(self, formats: list[str] | None = None) -> None:
        self.formats = ["", *(formats or [])]
        self.columns: defaultdict[int, bytearray] = defaultdict(bytearray)

    def format_at(self, row: int, column: int) -> str:
        places = self.columns[column]
        return self.formats[places[row]] if row < len(places) else ""


def read_padding(archive: zipfile.ZipFile, sheet: str, last: tuple[int, int]) -> Padding:
    """`last` is the last row and the last column that have a value."""
    if not {"xl/styles.xml", "xl/workbook.xml"} <= set(archive.namelist()):
        return Padding()
    styles = _parse(archive, "xl/styles.xml")
    codes = {
        each.get("numFmtId"): each.get("formatCode", "")
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
        if _pads(each.get("formatCode", ""))
    }
    padding = Padding(sorted(set(codes.values()))[:_MOST_FORMATS])
    places = {
        str(number): padding.formats.index(code)
        for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if (code := codes.get(style.get("numFmtId"))) and code in padding.formats
    }
    if places:
        _find_cells(archive.open(_path_of(archive, sheet)), places, padding, last)
    return padding


def padded(number: str, code: str) -> str:
    """`number` as the format shows it, except that a fraction is never rounded."""
    if not _pads(section := _section_for(float(number), code)):
        return number
    pieces = _pieces(section) or []
    sign, (whole, point, fraction) = "-" * number.startswith("-"), number.lstrip("-").partition(".")
    shown, digits = [], list(whole.zfill(pieces.count(("0", True))))
    places = [n for n, (_, is_digit) in enumerate(pieces) if is_digit]
    for n, (text, is_digit) in reversed(list(enumerate(pieces))):
        if is_digit:
            taken = len(digits) if n == places[0] else 1
            text, digits = "".join(digits[-taken:]), digits[:-taken]
        shown.append(text + (point + fraction) * (n == places[-1]))
    return sign + "".join(reversed(shown))


def _section_for(number: float, code: str) -> str:
    """As in `[<=99999]00000;00000-0000`: the first whose condition holds, or that has none."""
    for section in code.split(";"):
        condition = _CONDITION.search(section)
        if not condition or _COMPARISONS[condition[1]](number, float(condition[2])):
            return _CONDITION.sub("", section)
    return ""


def _pieces(code: str) -> list[tuple[str, bool]] | None:
    """The whole number's digits and the text around them. None for a date, a share and the like."""
    whole = re.sub(r"\.[0#]+$", "", _CONDITION.sub("", code))
    if _PIECE.sub("", whole):
        return None
    return [("".join(found[:4]), bool(found[2])) for found in _PIECE.findall(whole)]


def _pads(code: str) -> bool:
    return any((_pieces(section) or []).count(("0", True)) > 1 for section in code.split(";"))


def _parse(archive: zipfile.ZipFile, name: str) -> ElementTree.Element:
    if archive.getinfo(name).file_size > _MOST_XML_BYTES:
        raise _too_large(f"styles and names ({name})")
    return ElementTree.fromstring(archive.read(name))


def _too_large(what: str) -> Refusal:
    return Refusal(f"The workbook is over the limit on {what}. Save the sheet as CSV.", "limit")


def _path_of(archive: zipfile.ZipFile, name: str) -> str:
    book = _parse(archive, "xl/workbook.xml")
    sheet = next(each for each in book.iterfind("{*}sheets/{*}sheet") if each.get("name") == name)
    link = next(value for key, value in sheet.attrib.items() if key.endswith("}id"))
    links = _parse(archive, "xl/_rels/workbook.xml.rels")
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _find_cells(
    sheet: IO[bytes], places: dict[str, int], padding: Padding, last: tuple[int, int]
) -> None:
    row = column = -1
    held = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, held
        tag = tag.rpartition(":")[2]
        if tag == "row":
            row, column = int(attributes.get("r", row + 2)) - 1, -1
        elif tag == "c":
            column = xl_cell_to_rowcol(attributes["r"])[1] if "r" in attributes else column + 1
            place = places.get(attributes.get("s", ""))
            if place and 0 <= row <= last[0] and column <= last[1]:
                cells = padding.columns[column]
                cells.extend(bytes(more := max(0, row + 1 - len(cells))))
                if (held := held + more) > _MOST_CELLS:
                    raise _too_large("formatted cells")
                cells[row] = place

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.ParseFile(sheet)
