"""The padded numbers and the merged cells of an ODS file's sheets."""

import re
import zipfile
from collections import defaultdict
from functools import partial
from typing import IO
from xml.parsers import expat

from lookupsite.engine.formats.source import Source
from lookupsite.engine.formats.workbook.padding import pads
from lookupsite.engine.formats.workbook.styles import SheetStyles, Step

_PARTS = ("styles.xml", "content.xml")
_OF_INTEREST = re.compile(rb"""(min-integer-digits|rows-spanned)\s*=\s*["'](?![01]["'])\d""")
_PIECE_BYTES, _OVERLAP = 1 << 20, 64
_MOST_COLUMNS, _MOST_ROWS, _LONGEST_CODE, _MOST_PARENTS = 1 << 14, 1 << 24, 255, 20
_FORMATS = ("number:number-style", "number:text-style")
_CELLS = ("table:table-cell", "table:covered-table-cell")


def ods_styles(source: Source, step: Step) -> dict[str, SheetStyles]:
    """By the sheets' names."""
    handler = _Handler(step)
    with source.open() as file, zipfile.ZipFile(file) as archive:
        paths = [path for path in _PARTS if path in archive.namelist()]
        for path in paths if any(_is_of_interest(archive.open(each)) for each in paths) else ():
            parser = expat.ParserCreate()
            parser.StartElementHandler, parser.EndElementHandler = handler.start, handler.end
            parser.CharacterDataHandler = handler.text
            parser.ParseFile(archive.open(path))
    return handler.sheets


def _is_of_interest(part: IO[bytes]) -> bool:
    """Looking takes a fraction of the time that parsing does."""
    last = b""
    for piece in iter(partial(part.read, _PIECE_BYTES), b""):
        if _OF_INTEREST.search(last + piece):
            return True
        last = piece[-_OVERLAP:]
    return False


class _Format:
    """A number style, whose elements are put together as the code that Excel would have."""

    def __init__(self) -> None:
        self.conditions: list[tuple[str, str]] = []  # each with the style that it leads to
        self.pieces: list[str] = []
        self.place = 0  # where text goes
        self._digits_end = 0

    def start(self, name: str, given: dict[str, str]) -> None:
        if name == "number:number":
            digits = min(int(given.get("number:min-integer-digits", 1)), _LONGEST_CODE)
            self.pieces += ["," * (given.get("number:grouping") == "true"), *"0" * digits]
            self._digits_end = len(self.pieces)
        elif name == "style:map":
            test = given["style:condition"].removeprefix("value()").replace("!=", "<>")
            # Excel's first section has no condition, and its digits serve for any sign.
            condition = "" if test in (">0", ">=0") else f"[{test}]"
            self.conditions.append((condition, given["style:apply-style-name"]))
        elif name == "number:embedded-text":
            self.place = max(self._digits_end - int(given["number:position"]) - 1, 0)
        elif name == "number:text":
            self.place = len(self.pieces)
            self.pieces.append("")
        elif name.startswith("number:"):
            self.pieces.append("@")  # a fraction or the like, which is not padded

    def add_text(self, text: str) -> None:
        if len(self.pieces[self.place]) < _LONGEST_CODE:
            self.pieces[self.place] += "".join(f"\\{letter}" for letter in text)

    @property
    def code(self) -> str:
        """Less the spaces that only line numbers up."""
        return "".join(self.pieces).removeprefix("\\ ").removesuffix("\\ ")


class _Handler:
    def __init__(self, step: Step) -> None:
        self.sheets: dict[str, SheetStyles] = {}
        self._step = step
        self._formats: defaultdict[str, _Format] = defaultdict(_Format)
        self._format: _Format | None = None
        self._is_in_text = False
        self._styles: dict[str, dict[str, str]] = {}
        self._codes: dict[str | None, str | None] = {}
        self._sheet = SheetStyles()
        self._column_styles: list[str | None] = []
        self._row_style: str | None = None
        self._row = self._rows = self._column = 0

    def start(self, name: str, given: dict[str, str]) -> None:
        self._step()
        if name in _CELLS:
            self._add_cell(given)
        elif name == "table:table-row":
            self._row, self._column = self._row + self._rows, 0
            self._rows = _count(given, "table:number-rows-repeated", _MOST_ROWS)
            self._row_style = given.get("table:default-cell-style-name")
        elif name == "table:table-column":
            room = _MOST_COLUMNS - len(self._column_styles)
            count = _count(given, "table:number-columns-repeated", room)
            self._column_styles += [given.get("table:default-cell-style-name")] * count
        elif name == "table:table":
            self.sheets[given.get("table:name", "")] = self._sheet = SheetStyles()
            self._column_styles, self._row, self._rows = [], 0, 0
        elif name == "style:style" and given.get("style:family") == "table-cell":
            self._styles[given["style:name"]] = given
        elif name in _FORMATS:
            self._formats[given["style:name"]] = self._format = _Format()
        elif self._format:
            self._format.start(name, given)
            self._is_in_text = name in ("number:text", "number:embedded-text")

    def end(self, name: str) -> None:
        self._is_in_text = False
        if name in _FORMATS:
            self._format = None

    def text(self, text: str) -> None:
        if self._is_in_text and self._format:
            self._format.add_text(text)

    def _add_cell(self, given: dict[str, str]) -> None:
        first = self._column
        self._column += _count(given, "table:number-columns-repeated", _MOST_COLUMNS)
        if (spanned := _count(given, "table:number-rows-spanned", _MOST_ROWS)) > 1:
            self._sheet.merged.append((self._row, first, self._row + spanned - 1))
        if "office:value" in given:
            own = given.get("table:style-name", self._row_style)
            for column in range(first, self._column):
                style = own or next(iter(self._column_styles[column : column + 1]), None)
                self._sheet.pad(self._row, column, self._code_of(style), self._rows)

    def _code_of(self, style: str | None) -> str | None:
        """The format that a cell style has or inherits, if it pads."""
        if style not in self._codes:
            given = self._styles.get(style or "", {})
            for _ in range(_MOST_PARENTS):
                if "style:data-style-name" not in given:
                    given = self._styles.get(given.get("style:parent-style-name", ""), {})
            format_ = self._formats[given.get("style:data-style-name", "")]
            sections = [test + self._formats[name].code for test, name in format_.conditions[:4]]
            code = ";".join([*sections, format_.code])
            self._codes[style] = code if pads(code) else None
        return self._codes[style]


def _count(given: dict[str, str], name: str, most: int) -> int:
    return min(int(given[name]), most) if name in given else min(1, most)
