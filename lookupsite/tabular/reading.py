"""The one reader. Lookups, templates, previews and runs all come through here."""

import codecs
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

from msgspec.structs import replace

from lookupsite.errors import Refusal
from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array, Text
from lookupsite.tabular.blocks import Block, ColumnBlock, Reject, block_of
from lookupsite.tabular.decoding import UTF8, detect_encoding, has_zeros, not_a_table
from lookupsite.tabular.delimited.reading import inspect_delimited, read_delimited
from lookupsite.tabular.headers import empty_file, is_numbered
from lookupsite.tabular.jsontext.reading import inspect_json, read_json
from lookupsite.tabular.limits import Limits
from lookupsite.tabular.names import find_name, quoted
from lookupsite.tabular.options import FileOptions, Layout
from lookupsite.tabular.parquet.reading import inspect_parquet, read_parquet
from lookupsite.tabular.source import Cursor, Source
from lookupsite.tabular.unpacking import zip_members
from lookupsite.tabular.window import open_window
from lookupsite.tabular.workbooks.reading import (
    check_workbook_size,
    inspect_workbook,
    read_workbook,
)

HEAD_BYTES = 256 << 10
_TITLES_TRIED = 16
_GZIP, _ZIP, _PARQUET, _OLD_EXCEL = (
    b"\x1f\x8b",
    (b"PK\x03\x04", b"PK\x05\x06"),
    b"PAR1\x15",
    b"\xd0\xcf\x11\xe0",
)
_TAR_MARKS, _TAR_MARK_AT = (b"ustar\x0000", b"ustar  \x00"), 257
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_CONTROLS = bytes(range(32)).translate(None, b"\t\n\r\x1b")
_OTHER_DOCUMENTS = (b"%pdf-", b"<?xml", b"<!doctype", b"<html", b"<table", b"{\\rtf")


@dataclass(frozen=True)
class Rows:
    cells: dict[str, Text]
    lines: Array
    rejects: Sequence[Reject]
    progress: float


def inspect_file(source: Source, options: FileOptions, limits: Limits) -> Layout:
    """How the file is written, from its content and not from its name."""
    limits.check_file(source.size)
    layout = Layout(
        format="csv",
        names=[],
        has_header=options.header is not False,
        decimal=options.decimal,
        date_order=options.date_order,
        given=[setting for setting in ("decimal", "date_order") if getattr(options, setting)],
    )
    with source.open() as file:
        mark = file.read(8)
        members = zip_members(file) if mark.startswith(_ZIP) else []
    if mark.startswith(_PARQUET):
        return inspect_parquet(source, replace(layout, format="parquet"), limits)
    if mark.startswith(_OLD_EXCEL) or _WORKBOOK_PARTS & {member.filename for member in members}:
        check_workbook_size(source.size, sum(m.file_size for m in members), limits)
        return inspect_workbook(source, replace(layout, format="xlsx"), options, limits)
    if mark.startswith((_GZIP, *_ZIP)):
        layout = replace(layout, compression="gzip" if mark.startswith(_GZIP) else "zip")
    return _inspect_text(source, layout, options, limits)


def inspect_for(
    suits: Callable[[Layout], bool], source: Source, options: FileOptions, limits: Limits
) -> Layout:
    """`inspect_file`, for a caller that knows which names it needs.

    A header of one name can look like a title, and a full title like a header. If the guess does
    not suit and one of the first lines does, that is the header.
    """
    layout = inspect_file(source, options, limits)
    is_guess = layout.format in ("csv", "xlsx") and layout.has_header and options.skip_rows is None
    if not is_guess or suits(layout):
        return layout
    options = replace(options, sheet=layout.sheet)
    for skip_rows in range(_TITLES_TRIED):
        with suppress(Refusal):
            other = inspect_file(source, replace(options, skip_rows=skip_rows), limits)
            if _could_be_header(other, skip_rows, layout) and suits(other):
                return other
    return layout


def inspect_with(
    names: Collection[str], source: Source, options: FileOptions, limits: Limits
) -> Layout:
    """`inspect_for` a header that has these names."""

    def has_names(layout: Layout) -> bool:
        return all(find_name(name, layout.names) for name in names)

    return inspect_for(has_names, source, options, limits)


def what_was_read(layout: Layout) -> str:
    """The guesses that, if wrong, would hide a column. It goes after another sentence."""
    said = ""
    if others := [quoted(sheet) for sheet in layout.sheets if sheet != layout.sheet]:
        said += f" The sheet {quoted(layout.sheet or '')} was read;"
        said += f" set the sheet to read {' or '.join(others[:5])}."
    if layout.skipped and layout.has_header:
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
        if is_numbered(wanted) and layout.has_header and layout.format in ("csv", "xlsx"):
            message += " If the first row is data, switch the header off (header=false)."
        raise Refusal(message, refusal.code, **refusal.details) from None


def first_cursor(layout: Layout) -> Cursor:
    return Cursor(layout.start, lines=layout.lines, encoding=layout.encoding)


def read_blocks(
    source: Source, layout: Layout, limits: Limits, cursor: Cursor | None = None, ahead: int = 0
) -> Generator[Block, None, None]:
    """The records of the whole file, or of the cursor's part. A block is read before the next.

    The first block of a text file spans at least `ahead` bytes.
    """
    with closing(_blocks(source, layout, limits, cursor or first_cursor(layout), ahead)) as blocks:
        for block in blocks:
            block.limits = limits
            yield block


def read_rows(source: Source, layout: Layout, limits: Limits) -> Iterator[Rows]:
    """Every cell as text. A JSON file may bring new names in any batch, and keeps the old."""
    cursor, names = first_cursor(layout), dict.fromkeys(layout.names)
    for block in read_blocks(source, layout, limits, cursor):
        names |= dict.fromkeys(block.names)
        limits.check_columns(len(names))
        cells = {name: block.cells(name) for name in names}
        yield Rows(cells, block.lines, block.rejects, cursor.progress)


def first_block(source: Source, layout: Layout, limits: Limits, size: int = HEAD_BYTES) -> Block:
    """The records of the file's head: in a text file, those that start in `size` bytes."""
    cursor = first_cursor(layout)
    if layout.format in ("csv", "jsonl", "json"):
        cursor.stop = cursor.position + size
    with closing(read_blocks(source, layout, limits, cursor, size)) as blocks:
        block = next(blocks, None)
        if block is not None and layout.format == "parquet":  # its columns need the file open
            return ColumnBlock({name: block.column(name) for name in block.names}, block.lines)
    return block_of(layout.names, []) if block is None else block


def preview_file(
    source: Source, options: FileOptions, limits: Limits, rows: int, needed: Collection[str] = ()
) -> tuple[Layout, Rows]:
    layout = inspect_with(needed, source, options, limits)
    block = first_block(source, layout, limits)
    cells = {name: block.cells(name)[:rows] for name in layout.names}
    return layout, Rows(cells, block.lines[:rows], block.rejects[:rows], 0.0)


def _could_be_header(other: Layout, skip_rows: int, guess: Layout) -> bool:
    """Or is it a row under the guessed header, that happens to hold the names?"""
    is_wider = _named(other) > _named(guess)
    follows_a_gap = _named(guess) == 1 and other.skipped > skip_rows > guess.skipped
    follows_a_comment = guess.names[0].startswith("#") and guess.names[0] != "#"
    return other.skipped < guess.skipped or is_wider or follows_a_gap or follows_a_comment


def _named(layout: Layout) -> int:
    return sum(not is_numbered(name) for name in layout.names)


def _blocks(
    source: Source, layout: Layout, limits: Limits, cursor: Cursor, ahead: int
) -> Generator[Block, None, None]:
    if layout.format == "parquet":
        yield from read_parquet(source, layout, cursor)
    elif layout.format == "xlsx":
        yield from read_workbook(source, layout, cursor, limits)
    else:
        with open_window(source, layout.compression, cursor, limits) as window:
            window.fill(ahead)
            yield from (read_delimited if layout.format == "csv" else read_json)(window, layout)


def _inspect_text(source: Source, layout: Layout, options: FileOptions, limits: Limits) -> Layout:
    cursor = Cursor(0, encoding=options.encoding or _encoding_of(source, layout, limits))
    with open_window(source, layout.compression, cursor, limits) as window:
        window.fill(HEAD_BYTES)
        head = window.buffer[: window.size].tobytes()
        _check_is_text(head, options)
        has_bom = head.startswith(codecs.BOM_UTF8)
        while head.startswith(codecs.BOM_UTF8, cursor.position):  # some tools add a second one
            window.advance(len(codecs.BOM_UTF8))
        layout = replace(layout, encoding=cursor.encoding, has_bom=has_bom, start=cursor.position)
        as_json = None if options.delimiter else inspect_json(window, layout, source.name)
        if as_json is None:
            return replace(inspect_delimited(window, layout, options), encoding=cursor.encoding)
    names = first_block(source, as_json, limits).names
    return replace(as_json, names=names[: limits.columns + 1], has_header=True)


def _encoding_of(source: Source, layout: Layout, limits: Limits) -> str | None:
    with open_window(source, layout.compression, Cursor(0), limits) as window:
        window.fill(HEAD_BYTES)
        head = window.buffer[: window.size]
    if head[:3].tobytes() == codecs.BOM_UTF8:
        return UTF8
    if layout.compression and head[:8].tobytes().startswith((_PARQUET, _OLD_EXCEL, _GZIP, *_ZIP)):
        raise Refusal(
            "The archive holds a workbook, a Parquet file or another archive. Send that unpacked.",
            "unreadable",
        )
    if head[_TAR_MARK_AT:][:8].tobytes() in _TAR_MARKS:
        raise Refusal("A tar archive cannot be read. Send the file inside it.", "unreadable")
    is_plain = arrays.is_ascii(head) and not has_zeros(head)
    return None if is_plain else detect_encoding(head, limits)


def _check_is_text(head: bytes, options: FileOptions) -> None:
    head = head.replace((options.delimiter or ",").encode(), b",")
    if not head:
        raise empty_file(options)
    controls = len(head) - len(head.translate(None, _CONTROLS))
    if controls > 1 + len(head) // 20 or head[:64].lstrip().lower().startswith(_OTHER_DOCUMENTS):
        raise not_a_table()
