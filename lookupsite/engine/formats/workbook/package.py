"""The parts of an XLSX file: reading one, and writing those around a sheet's rows."""

import os
import shutil
import struct
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO

from zlib_ng import zlib_ng

from lookupsite.engine.formats.archives import compression_of, zip_members
from lookupsite.engine.formats.source import Source

DAY_STYLE, MOMENT_STYLE = 1, 2

_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONSHIPS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPES = "application/vnd.openxmlformats-"
_FROZEN = '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
_ZIP64_BYTES = 1900 << 20  # only from here on, since some programs cannot read ZIP64
_LEVEL = 3  # nearly as small as the usual level, in half its time


def _links(**targets: str) -> str:
    links = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATIONSHIPS}/{type_}" Target="{target}"/>'
        for number, (type_, target) in enumerate(targets.items(), 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{links}</Relationships>'


_PARTS = {
    "[Content_Types].xml": (
        f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        f'<Default Extension="rels" ContentType="{_TYPES}package.relationships+xml"/>'
        '<Default Extension="xml" ContentType="application/xml"/>'
        + "".join(
            f'<Override PartName="/xl/{part}.xml" '
            f'ContentType="{_TYPES}officedocument.spreadsheetml.{type_}+xml"/>'
            for part, type_ in (
                ("workbook", "sheet.main"),
                ("worksheets/sheet1", "worksheet"),
                ("styles", "styles"),
            )
        )
        + "</Types>"
    ),
    "_rels/.rels": _links(officeDocument="xl/workbook.xml"),
    "xl/_rels/workbook.xml.rels": _links(worksheet="worksheets/sheet1.xml", styles="styles.xml"),
    "xl/workbook.xml": (
        f'<workbook {_MAIN} xmlns:r="{_RELATIONSHIPS}"><bookViews><workbookView/></bookViews>'
        '<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>'
    ),
    "xl/styles.xml": (
        f'<styleSheet {_MAIN}><numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>'
        '<numFmt numFmtId="165" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts>'
        '<fonts count="1"><font><sz val="11"/><name val="Calibri"/><family val="2"/></font></fonts>'
        '<fills count="2"><fill><patternFill patternType="none"/></fill>'
        '<fill><patternFill patternType="gray125"/></fill></fills>'
        '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
        '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>'
        '</cellStyleXfs><cellXfs count="3">'
        + "".join(
            f'<xf numFmtId="{n}" fontId="0" fillId="0" borderId="0" xfId="0" '
            'applyNumberFormat="1"/>'
            for n in (0, 164, 165)
        )
        + '</cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/>'
        "</cellStyles></styleSheet>"
    ),
}


def members_of(source: Source) -> list[zipfile.ZipInfo]:
    """None for an XLS file, which is not a zip archive."""
    with source.open() as file:
        return zip_members(file) if compression_of(file.read(4)) == "zip" else []


def read_part(source: Source, member: zipfile.ZipInfo, size: int) -> Iterator[bytes]:
    """In pieces of up to that size. zlib-ng unpacks and checks in a third of `zipfile`'s time."""
    with source.open() as file:
        if member.compress_type != zipfile.ZIP_DEFLATED or member.flag_bits & 1:
            with zipfile.ZipFile(file).open(member) as part:
                yield from iter(partial(part.read, size), b"")
            return
        file.seek(member.header_offset)
        file.seek(sum(struct.unpack("<26x2H", file.read(30))), os.SEEK_CUR)
        unpacker, left, checksum = zlib_ng.decompressobj(-15), member.file_size, 0
        while not unpacker.eof and left >= 0:
            packed = unpacker.unconsumed_tail or file.read(size // 8)
            if not (piece := unpacker.decompress(packed, size)) and not packed:
                break
            left, checksum = left - len(piece), zlib_ng.crc32(piece, checksum)
            yield piece
        if left or checksum != member.CRC:
            raise zipfile.BadZipFile(f"{member.filename} does not fit its checksum")


def write_parts(out: IO[bytes], styles: str, sheet: str, from_1904: bool) -> None:
    """A workbook that is only to be read again."""
    settings = f'<workbookPr date1904="{from_1904:d}"/><bookViews>'
    book = _PARTS["xl/workbook.xml"].replace("<bookViews>", settings)
    own = {"xl/workbook.xml": book, "xl/styles.xml": styles, "xl/worksheets/sheet1.xml": sheet}
    with zipfile.ZipFile(out, "w") as archive:
        for name, text in (_PARTS | own).items():
            archive.writestr(name, text)


def write_package(
    out: IO[bytes], rows: IO[bytes], last_cell: str, widths: Sequence[int], has_header: bool
) -> None:
    columns = "".join(
        f'<col min="{n}" max="{n}" width="{width + 0.7109375}" customWidth="1"/>'
        for n, width in enumerate(widths, 1)
    )
    opening = (
        f'{_DECLARATION}<worksheet {_MAIN}><dimension ref="A1:{last_cell}"/><sheetViews>'
        f'<sheetView tabSelected="1" workbookViewId="0">{_FROZEN * has_header}</sheetView>'
        f"</sheetViews>{columns and f'<cols>{columns}</cols>'}<sheetData>"
    )
    is_huge = rows.seek(0, os.SEEK_END) > _ZIP64_BYTES
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=_LEVEL) as archive:
        for name, text in _PARTS.items():
            with archive.open(name, "w") as part:
                part.write((_DECLARATION + text).encode())
        with archive.open("xl/worksheets/sheet1.xml", "w", force_zip64=is_huge) as sheet:
            sheet.write(opening.encode())
            rows.seek(0)
            shutil.copyfileobj(rows, sheet, 1 << 20)
            sheet.write(b"</sheetData></worksheet>")
