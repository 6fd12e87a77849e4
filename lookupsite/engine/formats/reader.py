"""The one reader. Lookups, templates, previews and runs all come through here."""

import codecs
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import replace

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.formats.archives import MARK_BYTES, compression_of, inspect_packing, is_tar
from lookupsite.engine.formats.base import Reader
from lookupsite.engine.formats.blocks import Block, Reject, block_of
from lookupsite.engine.formats.encodings import (
    UTF8,
    EncodingInDoubt,
    detect_encoding,
    has_zeros,
    not_a_table,
)
from lookupsite.engine.formats.headers import best_header, empty_file, is_numbered
from lookupsite.engine.formats.options import NONE, Expected, FileOptions, Layout
from lookupsite.engine.formats.registry import format_of, formats_to_try
from lookupsite.engine.formats.source import Cursor, Source
from lookupsite.engine.formats.text import TextReader
from lookupsite.engine.formats.window import HEAD_BYTES, open_window
from lookupsite.engine.limits import Limits
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

_CONTROLS = bytes(range(32)).translate(None, b"\t\n\r\x1b")
_OTHER_DOCUMENTS = (b"%pdf-", b"<?xml", b"<!doctype", b"<html", b"<table", b"{\\rtf")


@dataclass(frozen=True)
class Rows:
    cells: dict[str, Text]
    lines: Array
    rejects: Sequence[Reject]
    progress: float


def inspect_file(
    source: Source, options: FileOptions, limits: Limits, expected: Expected = Expected()
) -> Layout:
    """How the file is written, from its content and not from its name.

    Where the first guess lacks the `expected` columns, other sheets and headers are tried.
    """
    limits.check_file(source.size)
    layout = Layout(
        format="",
        names=[],
        has_header=options.header is not False,
        decimal=options.decimal,
        date_order=options.date_order,
        code_page=expected.code_page,
        usual_footer=expected.usual_footer,
        given=list(msgspec.to_builtins(options)),
    )
    with source.open() as file:
        mark = file.read(MARK_BYTES)
    for name, reader in _readers(mark).items():
        if reader.detect(source, mark):
            return reader.inspect(source, replace(layout, format=name), options, limits, expected)
    layout = inspect_packing(source, layout, options.member, limits)
    for name, reader in _readers(mark).items() if layout.compression or layout.archive else ():
        if reader.detect_packed(source, layout, limits):
            return reader.inspect(source, replace(layout, format=name), options, limits, expected)
    layout = replace(layout, encoding=options.encoding or _encoding_of(source, layout, limits))
    inspect = partial(_inspect_text, source, layout, limits, expected)
    if format_of(layout := inspect(options)).has_header_row:
        layout = best_header(layout, inspect, options, expected)
    return format_of(layout).reader.inspect(source, layout, options, limits, expected)


def what_was_read(layout: Layout) -> str:
    """The guesses that, if wrong, would hide a column. It goes after another sentence."""
    said = ""
    if others := [quoted(sheet) for sheet in layout.sheets if sheet != layout.sheet]:
        said += f" The sheet {quoted(layout.sheet or '')} was read;"
        said += f" set the sheet to read {' or '.join(others[:5])}."
    if layout.records:
        said += f" The records in {quoted('.'.join(layout.records))} were read;"
        said += " set records to read others."
    if layout.skipped and layout.has_header and not layout.fields_line:
        said += f" Line {layout.skipped + 1} was taken as the header;"
        said += " if it is not, set the lines to skip (skip_rows)."
    return said


@contextmanager
def naming_guesses(layout: Layout) -> Iterator[None]:
    """A refusal for want of a column also says `what_was_read`."""
    try:
        yield
    except Refusal as refusal:
        if refusal.code not in ("no_field", "unknown_column", "missing_columns"):
            raise
        message = refusal.message + what_was_read(layout)
        wanted = refusal.details.get("column") or refusal.details.get("field", "")
        if is_numbered(wanted) and layout.has_header and format_of(layout).has_header_row:
            message += " If the first row is data, switch the header off (header=false)."
        raise Refusal(message, refusal.code, **refusal.details) from None


def first_cursor(layout: Layout) -> Cursor:
    return Cursor(
        layout.start, lines=layout.lines, encoding=layout.encoding, notes=dict(layout.notes)
    )


def read_blocks(
    source: Source, layout: Layout, limits: Limits, cursor: Cursor | None = None, ahead: int = 0
) -> Generator[Block, None, None]:
    """The records of the whole file, or of the cursor's part. A block is read before the next.

    The first block of a text file spans at least `ahead` bytes.
    """
    blocks = format_of(layout).reader.read(
        source, layout, limits, cursor or first_cursor(layout), ahead
    )
    with closing(blocks):
        for block in blocks:
            block.limits, block.layout = limits, layout
            yield block


def read_rows(
    source: Source,
    layout: Layout,
    limits: Limits,
    cursor: Cursor | None = None,
    cells_of: Callable[[Block, str], Text] | None = None,
) -> Iterator[Rows]:
    """Every cell as text. A JSON file may bring new names in any batch, and keeps the old."""
    cursor, names = cursor or first_cursor(layout), dict.fromkeys(layout.names)
    for block in read_blocks(source, layout, limits, cursor):
        names |= dict.fromkeys(block.names)
        limits.check_columns(len(names))
        cells = {name: cells_of(block, name) if cells_of else block.cells(name) for name in names}
        yield Rows(cells, block.lines, block.rejects, cursor.progress)


def first_block(source: Source, layout: Layout, limits: Limits, size: int = HEAD_BYTES) -> Block:
    """The records of the file's head: in a text file, those that start in `size` bytes."""
    cursor = first_cursor(layout)
    if format_of(layout).is_text:
        cursor.stop = cursor.position + size
    with closing(read_blocks(source, layout, limits, cursor, size)) as blocks:
        block = next(blocks, None)
        return block_of(layout.names, [], layout) if block is None else block.loaded()


def preview_file(
    source: Source, options: FileOptions, limits: Limits, rows: int, expected: Expected = Expected()
) -> tuple[Layout, Rows]:
    layout = inspect_file(source, options, limits, expected)
    return layout, first_rows_of(source, layout, limits, rows)


def first_rows_of(source: Source, layout: Layout, limits: Limits, count: int) -> Rows:
    block = first_block(source, layout, limits)
    cells = {name: block.cells(name)[:count] for name in layout.names}
    return Rows(cells, block.lines[:count], block.rejects[:count], 0.0)


def _readers(start: bytes = b"") -> dict[str, Reader]:
    return {each.name: each.reader for each in formats_to_try(start)}


def _inspect_text(
    source: Source, layout: Layout, limits: Limits, expected: Expected, options: FileOptions
) -> Layout:
    cursor = Cursor(0, encoding=layout.encoding)
    with open_window(source, layout, cursor, limits) as window:
        window.fill(HEAD_BYTES)
        head = window.buffer[: window.size].tobytes()
        _check_is_text(head, options)
        has_bom = head.startswith(codecs.BOM_UTF8)
        while head.startswith(codecs.BOM_UTF8, cursor.position):  # some tools add a second one
            window.advance(len(codecs.BOM_UTF8))
        comment = None if options.comment == NONE else options.comment
        layout = replace(layout, has_bom=has_bom, start=cursor.position, comment=comment)
        file_name = layout.member or source.name
        layout = next(
            found
            for name, reader in _readers().items()
            if isinstance(reader, TextReader)
            and (
                found := reader.inspect_head(
                    window, replace(layout, format=name), file_name, options, expected
                )
            )
        )
    if not format_of(layout).is_nested:
        return layout
    names = first_block(source, layout, limits).names
    return replace(layout, names=names[: limits.columns + 1], has_header=True)


def _encoding_of(source: Source, layout: Layout, limits: Limits) -> str | None:
    with open_window(source, layout, Cursor(0), limits) as window:
        window.fill(HEAD_BYTES)
        head = window.buffer[: window.size]
    mark = head[:MARK_BYTES].tobytes()
    if mark.startswith(codecs.BOM_UTF8):
        return UTF8
    is_binary = any(mark.startswith(reader.signatures) for reader in _readers(mark).values())
    if is_binary or compression_of(mark) or is_tar(mark):
        raise Refusal(
            "The file is packed twice: it holds another archive, or a workbook or Parquet file "
            "that is compressed again. Send that unpacked.",
            "unreadable",
        )
    if has_zeros(head) or not arrays.is_ascii(head):
        try:
            return detect_encoding(head, limits, layout.code_page)
        except EncodingInDoubt:
            _check_is_text(head.tobytes(), FileOptions())
            raise
    return None


def _check_is_text(head: bytes, options: FileOptions) -> None:
    head = head.replace((options.delimiter or ",").encode(), b",")
    if not head:
        raise empty_file(options)
    controls = len(head) - len(head.translate(None, _CONTROLS))
    if controls > 1 + len(head) // 20 or head[:64].lstrip().lower().startswith(_OTHER_DOCUMENTS):
        raise not_a_table()
