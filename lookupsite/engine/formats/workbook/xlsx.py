"""Loading the sheets of an XLSX file, with no Python object for a cell.

Text, and ordinary numbers and dates, are read here a column at a time. Calamine says which number
formats are dates, and what every other cell means, so they read as in the other kinds of workbook.
"""

import codecs
import datetime as dt
import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import python_calamine as calamine
from xlsxwriter.utility import xl_cell_to_rowcol

from lookupsite.engine.columns import arrays, column
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.column import Column, column_of, encode, pool
from lookupsite.engine.columns.hash_index import as_keys, first_rows, number_groups
from lookupsite.engine.formats.source import Source
from lookupsite.engine.formats.workbook import scanner
from lookupsite.engine.formats.workbook.package import read_part, write_parts
from lookupsite.engine.formats.workbook.padding import padded, pads
from lookupsite.engine.formats.workbook.scanner import Cells
from lookupsite.engine.formats.workbook.sheets import EMPTY, Sheet, Tab, Workbook, make_sheet
from lookupsite.engine.formats.workbook.values import column_from, shown, shown_dates, shown_numbers
from lookupsite.errors import Refusal

MAIN_PART = "xl/workbook.xml"
_PIECE_BYTES = 2 << 20
_MOST_XML_BYTES = 24 << 20  # parsed whole, it takes up to 20 times as much
_CELL_BYTES = 32  # an empty one counts too
_MOST_CELLS = 100_000_000
_PLAIN, _DATE, _OTHER = range(3)  # what a number format makes of a number
_FIRST_DAY, _LAST_DAY, _TRIAL_DAY = 61, 2_950_000, 1000
_YEAR_ONE = -693_593  # LibreOffice and openpyxl count back to the dates before 1900
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}
_RARE_ESCAPE = r"\r|_x[0-9A-Fa-f]{4}_|&#"
_WIDE = {b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16", b"<\0": "utf-16-le", b"\0<": "utf-16-be"}
_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']([\w-]+)""")


class XlsxWorkbook(Workbook):
    def __init__(self, source: Source, members: Sequence[zipfile.ZipInfo]) -> None:
        super().__init__(source)
        self._members = {each.filename.replace("\\", "/").lower(): each for each in members}
        book, self._paths, self.tabs = self._parse(MAIN_PART), {}, []
        links = {each.get("Id"): each.attrib for each in self._parse("xl/_rels/workbook.xml.rels")}
        self._linked = {each.get("Type", "").rpartition("/")[2]: each for each in links.values()}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            if not (id_ := next(value for key, value in sheet.items() if key.endswith("}id"))):
                continue  # a module of macros, from Excel 95
            name, link = sheet.attrib["name"], links[id_]
            self._paths[name] = self._path_of(link["Target"])
            is_visible = sheet.get("state", "visible") == "visible"
            self.tabs.append(Tab(name, link["Type"].endswith("/worksheet"), is_visible))
        settings = (each.get("date1904") for each in book.iterfind("{*}workbookPr"))
        self._from_1904 = any(each in ("1", "true") for each in settings)
        self._day_zero = dt.date(1904, 1, 1) if self._from_1904 else dt.date(1899, 12, 30)

    def load(self, name: str) -> Sheet:
        pieces, places = [EMPTY, self._shared], []
        merged: list[tuple[int, int, int]] = []
        pooled, sizes = 1 + len(self._shared.values), arrays.lengths(self._shared.values)
        for cells in self._scan(self._paths[name]):
            if (is_merge := cells.types == scanner.MERGE).any():
                merged += map(_range, arrays.take(cells.texts, is_merge.nonzero()[0]).to_pylist())
                cells = _only(cells, (~is_merge).nonzero()[0])
            codes, is_shared = cells.styles + 1, cells.types == scanner.SHARED
            shared = cells.styles[is_shared]
            if min(each.min(initial=0) for each in (cells.rows, cells.columns, shared)) < 0:
                raise ValueError("a cell has a bad reference")
            self._count(int(sizes[shared].sum()))
            for rows, values in self._values(cells):
                codes[rows], pooled = values.codes + pooled, pooled + len(values.values)
                pieces.append(values)
            places += [(cells.rows, cells.columns, codes)] if len(codes) else []
        top, left = (min((int(each[n].min()) for each in places), default=0) for n in (0, 1))
        bottom, right = (max((int(each[n].max()) for each in places), default=-1) for n in (0, 1))
        area = (bottom + 1 - top) * (right + 1 - left)
        self._count(_CELL_BYTES * max(0, area - sum(len(each[0]) for each in places)))
        if area > _MOST_CELLS:
            raise _over_the_limit(f"cells, which is {_MOST_CELLS:,} a sheet")
        grid = np.zeros((bottom + 1 - top, right + 1 - left), np.int32)
        while places:
            rows, columns, codes = places.pop(0)
            grid.put((rows - top) * grid.shape[1] + (columns - left), codes)
        return make_sheet(pool(pieces, grid), top, left, np.array(merged, np.int64).reshape(-1, 3))

    def _values(self, cells: Cells) -> Iterator[tuple[Array, Column]]:
        """Of the cells that hold their own value, kind by kind."""
        types, texts = cells.types, cells.texts
        is_text = (types == scanner.FORMULA_TEXT) | (types == scanner.INLINE)
        rows, is_left = is_text.nonzero()[0], ~is_text & (types != scanner.SHARED)
        yield rows, _text_column(arrays.take(texts, rows))
        if (
            self._part("styles") not in self._members
            and cells.styles[types <= scanner.NUMBER].any()
        ):
            raise ValueError("its styles are missing, which tell dates from numbers")
        formats = self._styles[0].take(cells.styles, mode="clip")
        meanings = np.where(types <= scanner.NUMBER, self._meanings.take(formats), _OTHER)
        numbers = shown_numbers(arrays.take(texts, rows := (meanings == _PLAIN).nonzero()[0]))
        is_left[rows] = arrays.lengths(numbers) == 0
        yield rows, column_of(numbers, column.NUMBER)
        dates = encode(arrays.take(texts, rows := (meanings == _DATE).nonzero()[0]))
        try:
            days = arrays.to_numpy(dates.values.cast(pa.float64()), np.float64)
        except pa.ArrowInvalid:
            days = np.zeros(len(dates.values))
        is_usual = (days >= _YEAR_ONE) & (days <= _LAST_DAY) & ((days <= -1) | (days >= _FIRST_DAY))
        is_left[rows] = ~is_usual[dates.codes]
        yield rows, shown_dates(np.where(is_usual, days, 0), self._day_zero).at(dates.codes)
        if len(rows := is_left.nonzero()[0]):
            yield rows, self._other_values(_only(cells, rows)._replace(styles=formats[rows]))

    def _other_values(self, cells: Cells) -> Column:
        """Here their styles are positions among the formats."""
        if (cells.types == scanner.UNKNOWN).any():
            raise ValueError("a cell is of no known type")
        kinds = as_keys(cells.styles.astype(np.int64) * scanner.UNKNOWN + cells.types)
        leaders, codes = number_groups(first_rows(kinds, cells.texts))
        cells, formats = _only(cells, leaders), self._styles[1]
        texts = (escape(_unescaped(t)) if "&" in t else t for t in cells.texts.to_pylist())
        asked = list(zip(cells.types, cells.styles, texts, strict=True))
        values = self._ask_calamine(asked)
        for n, value in enumerate(values):
            code = formats[asked[n][1]][1]
            if type(value) in (int, float) and abs(value) < 1e21 and code and pads(code):
                values[n] = padded(shown(value)[0], code)
        return column_from(values).at(codes)

    def _ask_calamine(self, cells: Sequence[tuple[int, int, str]]) -> list[Any]:
        """The values of cells with these types, formats and texts, from a workbook of just them."""
        used = {format_: n for n, format_ in enumerate({format_ for _, format_, _ in cells})}
        formats = [self._styles[1][format_] for format_ in used]
        codes = "".join(
            f"<numFmt numFmtId={quoteattr(number)} formatCode={quoteattr(code)}/>"
            for number, code in formats
            if code
        )
        styles = "".join(f"<xf numFmtId={quoteattr(number)}/>" for number, _ in formats)
        types = [name and f' t="{name}"' for name in scanner.TYPES]
        rows = "".join(f'<row><c s="{used[f]}"{types[t]}><v>{v}</v></c></row>' for t, f, v in cells)
        write_parts(
            file := io.BytesIO(),
            f"<styleSheet><numFmts>{codes}</numFmts><cellXfs>{styles}</cellXfs></styleSheet>",
            f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
            self._from_1904,
        )
        file.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(file)
        sheet = book.get_sheet_by_index(0, load_merged_cells=False)
        values = [row[0] for row in sheet.to_python(False, preserve_errors=True)]
        return values + [""] * (len(cells) - len(values))

    @cached_property
    def _styles(self) -> tuple[Array, list[tuple[str, str]]]:
        """Each style's position among the formats, and their numbers and codes."""
        path = self._part("styles")
        root = self._parse(path) if path in self._members else ElementTree.Element("none")
        defined = root.iterfind("{*}numFmts/{*}numFmt")
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in defined}
        # Hancom Office wraps a style and its fallback in `AlternateContent`.
        styles = (next(each.iterfind("*/{*}xf"), each) for each in root.iterfind("{*}cellXfs/*"))
        numbers = [each.get("numFmtId", "0") for each in styles]
        numbers.append("")  # for a style that there is not
        places = {number: n for n, number in enumerate(dict.fromkeys(numbers))}
        formats = [(number or "0", codes.get(number, "")) for number in places]
        return np.array([places[number] for number in numbers], np.int32), formats

    @cached_property
    def _meanings(self) -> Array:
        formats = self._styles[1]
        tried = self._ask_calamine([(0, n, str(_TRIAL_DAY)) for n in range(len(formats))])
        meanings = {int: _PLAIN, float: _PLAIN, dt.date: _DATE}
        pairs = zip(tried, formats, strict=True)
        return np.array([_OTHER if pads(f[1]) else meanings.get(type(v), _OTHER) for v, f in pairs])

    @cached_property
    def _shared(self) -> Column:
        path = self._part("sharedStrings")
        found = self._scan(path) if path in self._members else []
        return pool(
            [EMPTY.only(np.arange(0)), *(_text_column(c.texts) for c in found)], EMPTY.codes
        )

    def _part(self, kind: str) -> str:
        return self._path_of(self._linked.get(kind, {}).get("Target", f"{kind}.xml"))

    def _path_of(self, target: str) -> str:
        target = target.replace("\\", "/").lower()
        path = posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")
        return target if path not in self._members and target in self._members else path

    def _scan(self, path: str) -> Iterator[Cells]:
        pieces = _in_utf8(read_part(self.source, self._members[path], _PIECE_BYTES))
        for cells in scanner.scan(pieces, lambda size: self._count(8 * size, keep=False)):
            self._count(_CELL_BYTES * len(cells.texts) + len(arrays.content(cells.texts)))
            yield cells

    def _count(self, size: int, keep: bool = True) -> None:
        if self.taken + size > self.allowed:
            raise self.too_large()
        self.taken += size * keep

    def _parse(self, path: str) -> ElementTree.Element:
        if (member := self._members[path]).file_size > _MOST_XML_BYTES:
            raise _over_the_limit(f"styles and names ({path})")
        pieces = _in_utf8(read_part(self.source, member, _PIECE_BYTES))
        return ElementTree.fromstring(b"".join(pieces).decode())


def _over_the_limit(what: str) -> Refusal:
    return Refusal(f"The workbook is over the limit on {what}. Save the sheet as CSV.", "limit")


def _only(cells: Cells, rows: Array) -> Cells:
    row, column_, type_, style = (each[rows] for each in cells[:-1])
    return Cells(row, column_, type_, style, arrays.take(cells.texts, rows))


def _range(reference: str) -> tuple[int, int, int]:
    """The top, left and bottom of `A1:B2`."""
    if not (corners := re.findall(r"[A-Z]{1,3}\d{1,8}", reference.replace("$", "").upper())):
        raise ValueError("a merged range has a bad reference")
    return *xl_cell_to_rowcol(corners[0]), xl_cell_to_rowcol(corners[-1])[0]


def _in_utf8(pieces: Iterator[bytes]) -> Iterator[bytes]:
    first = next(pieces, b"")
    declared = (found := _ENCODING.match(first)) and found[1].decode()
    encoding = _WIDE.get(first[:2]) or codecs.lookup(declared or "utf-8").name
    # .NET's StringWriter says UTF-16, however its text is then stored.
    if encoding == "utf-8" or (declared and encoding == "utf-16"):
        return chain([first], pieces)
    "<".encode(encoding)  # which refuses a codec that is not one of text
    return map(str.encode, codecs.iterdecode(chain([first], pieces), encoding))


def _text_column(escaped: Text) -> Column:
    texts, content = escaped, arrays.content(escaped).tobytes()
    if b"&" in content:
        if content.count(b"&") != sum(content.count(each.encode()) for each in (*_ENTITIES, "&#")):
            raise ValueError("a text has an unknown entity")
        for entity, mark in _ENTITIES.items():
            texts = (
                pc.replace_substring(texts, entity, mark) if entity.encode() in content else texts
            )
    if any(mark in content for mark in (b"\r", b"_x", b"&#")):
        rows = arrays.to_mask(pc.match_substring_regex(escaped, _RARE_ESCAPE)).nonzero()[0]
        rare = map(_unescaped, arrays.take(escaped, rows).to_pylist())
        texts = arrays.replace(texts, rows, arrays.texts(rare))
    read = column_of(texts)
    read.kinds[arrays.lengths(texts) == 0] = column.NULL
    return read


def _unescaped(text: str) -> str:
    """What XML cannot hold is written as `_x001B_`, in the units of UTF-16."""

    def entity(found: re.Match[str]) -> str:
        number = found[1] or found[2]
        return chr(int(number, 16 if found[1] else 10)) if number else _ENTITIES[found[0]]

    text = re.sub(r"&(?:#x(\w{1,8})|#(\d{1,8})|\w*);|&", entity, re.sub(r"\r\n?", "\n", text))
    text = re.sub(r"_x([0-9A-Fa-f]{4})_", lambda found: chr(int(found[1], 16)), text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
