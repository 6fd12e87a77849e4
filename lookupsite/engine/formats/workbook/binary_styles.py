"""The padded numbers of XLS and XLSB sheets. Both are series of numbered records."""

import io
import posixpath
import struct
import zipfile
from collections.abc import Iterator
from typing import IO, cast
from xml.parsers import expat

import olefile

from lookupsite.engine.formats.source import Source
from lookupsite.engine.formats.workbook.padding import pads
from lookupsite.engine.formats.workbook.styles import SheetStyles, Step

_XLS_END, _XLS_SHEET, _XLS_STYLE, _XLS_FORMAT, _XLS_SEVERAL_NUMBERS = 0xA, 0x85, 0xE0, 0x41E, 0xBD
_XLS_FLOATS = (0x6, 0x203)  # a formula and a number
_XLS_NUMBERS = (*_XLS_FLOATS, 0x27E)  # and a short number
_EXCEL_97 = b"\0\6"  # before which text has no byte of flags
_XLSB_ROW, _XLSB_FORMAT, _XLSB_STYLE, _XLSB_SHEET, _XLSB_CELL_STYLES = 0, 44, 47, 156, 617
_XLSB_NUMBERS = (2, 5, 9)  # a short number, a float and a formula
_XLSB_STYLES = "xl/styles.bin"


def xls_styles(source: Source, tab: int, step: Step, with_signs: bool) -> SheetStyles:
    with source.open() as file:
        container = olefile.OleFileIO(file)
        name = "Workbook" if container.exists("Workbook") else "Book"
        if max(container.get_size(name), container.root.size) > source.size:
            raise ValueError("a part of it is longer than the file")
        book = container.openstream(name).read()
    codes, numbers, starts = {}, [], []
    for kind, data in _xls_records(book, 0, step):
        if kind == _XLS_FORMAT:
            is_wide = book[4:6] == _EXCEL_97 and data[4] & 1
            text = data[5:] if book[4:6] == _EXCEL_97 else data[3:]
            codes[data[:2]] = text.decode("utf-16-le" if is_wide else "latin-1", "replace")
        elif kind == _XLS_STYLE:
            numbers.append(data[2:4])
        elif kind == _XLS_SHEET:
            starts.append(int.from_bytes(data[:4], "little"))
    found, padding = SheetStyles(), _padding_styles(codes, numbers)
    for kind, data in _xls_records(book, starts[tab], step) if padding or with_signs else ():
        if kind in _XLS_NUMBERS or kind == _XLS_SEVERAL_NUMBERS:
            row, first = struct.unpack_from("<2H", data)
            cells = data[4:10] if kind in _XLS_NUMBERS else data[4:-2]
            for column, (style, last) in enumerate(struct.iter_unpack("<H3xb", cells), first):
                found.pad(row, column, padding.get(style))
                # A formula that gives no number ends in 255.
                if with_signs and (127 < data[13] < 255 if kind in _XLS_FLOATS else last < 0):
                    found.negatives.append((row, column))
    return found


def xlsb_styles(source: Source, tab: int, step: Step) -> SheetStyles:
    found, codes, numbers, row = SheetStyles(), {}, [], 0
    with source.open() as file, zipfile.ZipFile(file) as archive:
        if _XLSB_STYLES not in archive.namelist():
            return found
        has_begun = False  # the styles before that are those that cells' own are based on
        for kind, data in _xlsb_records(archive, _XLSB_STYLES, step):
            has_begun |= kind == _XLSB_CELL_STYLES
            if kind == _XLSB_FORMAT:
                codes[data[:2]] = _wide_text(data, 2)
            elif kind == _XLSB_STYLE and has_begun:
                numbers.append(data[2:4])
        if not (padding := _padding_styles(codes, numbers)):
            return found
        for kind, data in _xlsb_records(archive, _xlsb_sheet_path(archive, tab, step), step):
            if kind == _XLSB_ROW:
                (row,) = struct.unpack_from("<I", data)
            elif kind in _XLSB_NUMBERS:
                column, style = struct.unpack_from("<2I", data)
                found.pad(row, column, padding.get(style & 0xFFFFFF))
    return found


def _padding_styles(codes: dict[bytes, str], numbers: list[bytes]) -> dict[int, str]:
    """The format of each style that pads. `numbers` has each style's key in `codes`."""
    return {n: codes[number] for n, number in enumerate(numbers) if pads(codes.get(number, ""))}


def _xls_records(book: bytes, at: int, step: Step) -> Iterator[tuple[int, bytes]]:
    while at + 4 <= len(book):
        kind, size = struct.unpack_from("<2H", book, at)
        if kind == _XLS_END:
            return
        step()
        yield kind, book[at + 4 : at + 4 + size]
        at += 4 + size


def _xlsb_records(archive: zipfile.ZipFile, path: str, step: Step) -> Iterator[tuple[int, bytes]]:
    with io.BufferedReader(cast(zipfile.ZipExtFile, archive.open(path))) as part:
        while part.peek(1):
            step()
            kind, size = _varint(part), _varint(part)
            yield kind, part.read(size)


def _varint(part: IO[bytes]) -> int:
    number = 0
    for shift in range(0, 28, 7):
        byte = part.read(1)[0]
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return number


def _wide_text(data: bytes, at: int) -> str:
    (length,) = struct.unpack_from("<i", data, at)
    return data[at + 4 : at + 4 + 2 * max(length, 0)].decode("utf-16-le", "replace")


def _xlsb_sheet_path(archive: zipfile.ZipFile, tab: int, step: Step) -> str:
    records = _xlsb_records(archive, "xl/workbook.bin", step)
    ids = (_wide_text(data, 8) for kind, data in records if kind == _XLSB_SHEET)
    wanted, targets = list(filter(None, ids))[tab], []

    def start(_: str, link: dict[str, str]) -> None:
        step()
        if link.get("Id") == wanted:
            targets.append(link["Target"])

    (parser := expat.ParserCreate()).StartElementHandler = start
    with archive.open("xl/_rels/workbook.bin.rels") as links:
        parser.ParseFile(links)
    return posixpath.join("/xl", targets[0]).lstrip("/")
