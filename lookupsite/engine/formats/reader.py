"""The one reader. Lookups, templates, previews and runs all come through here."""

import codecs
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import replace

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.formats.archives import (
    MARK_BYTES,
    compression_of,
    inspect_packing,
    is_tar,
    zip_members,
)
from lookupsite.engine.formats.blocks import Block, ColumnBlock, Reject, block_of
from lookupsite.engine.formats.csv.layout import footer_size, inspect_delimited
from lookupsite.engine.formats.csv.reader import read_delimited
from lookupsite.engine.formats.encodings import (
    UTF8,
    EncodingInDoubt,
    detect_encoding,
    has_zeros,
    not_a_table,
    to_text,
)
from lookupsite.engine.formats.headers import empty_file, is_numbered
from lookupsite.engine.formats.json.reader import ends_in_trailer, inspect_json, read_json
from lookupsite.engine.formats.notes import FOOTER, Notes, add_note
from lookupsite.engine.formats.options import NONE, Expected, FileOptions, Layout
from lookupsite.engine.formats.parquet.reader import inspect_parquet, read_parquet
from lookupsite.engine.formats.source import Cursor, Source
from lookupsite.engine.formats.window import (
    CTRL_Z,
    HEAD_BYTES,
    TAIL_BYTES,
    is_seekable,
    open_window,
)
from lookupsite.engine.formats.workbook.reader import (
    check_workbook_size,
    inspect_sheet,
    is_cover,
    is_short,
    read_workbook,
    sheets_to_try,
    with_footer,
)
from lookupsite.engine.limits import Limits, spell_size
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

_TITLES_TRIED = 16
_PARQUET, _OLD_EXCEL = b"PAR1\x15", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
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
        format="csv",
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
        members = zip_members(file) if compression_of(mark) == "zip" else []
    if mark.startswith(_PARQUET):
        return inspect_parquet(source, replace(layout, format="parquet"), limits)
    if mark.startswith(_OLD_EXCEL) or _WORKBOOK_PARTS & {member.filename for member in members}:
        check_workbook_size(source.size, sum(m.file_size for m in members), limits)
        inspect = partial(inspect_sheet, source, replace(layout, format="xlsx"), limits)
        sheets = (replace(options, sheet=name) for name in sheets_to_try(source, options.sheet))
        return with_footer(source, _best_sheet(source, inspect, sheets, expected), options)
    layout = inspect_packing(source, layout, options.member, limits)
    layout = replace(layout, encoding=options.encoding or _encoding_of(source, layout, limits))
    inspect = partial(_inspect_text, source, layout, limits, expected)
    return _with_end(source, _best_header(inspect, options, expected), options, limits)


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
        if is_numbered(wanted) and layout.has_header and layout.format in ("csv", "xlsx"):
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
    with closing(_blocks(source, layout, limits, cursor or first_cursor(layout), ahead)) as blocks:
        for block in blocks:
            block.limits, block.layout = limits, layout
            yield block


def read_rows(
    source: Source, layout: Layout, limits: Limits, cursor: Cursor | None = None
) -> Iterator[Rows]:
    """Every cell as text. A JSON file may bring new names in any batch, and keeps the old."""
    cursor, names = cursor or first_cursor(layout), dict.fromkeys(layout.names)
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
            block = ColumnBlock({name: block.column(name) for name in block.names}, block.lines)
            block.layout = layout
    return block_of(layout.names, [], layout) if block is None else block


def preview_file(
    source: Source, options: FileOptions, limits: Limits, rows: int, expected: Expected = Expected()
) -> tuple[Layout, Rows]:
    layout = inspect_file(source, options, limits, expected)
    return layout, first_rows_of(source, layout, limits, rows)


def first_rows_of(source: Source, layout: Layout, limits: Limits, count: int) -> Rows:
    block = first_block(source, layout, limits)
    cells = {name: block.cells(name)[:count] for name in layout.names}
    return Rows(cells, block.lines[:count], block.rejects[:count], 0.0)


def _best_sheet(
    source: Source,
    inspect: Callable[[FileOptions], Layout],
    sheets: Iterable[FileOptions],
    expected: Expected,
) -> Layout:
    """The first that has what is expected, and is not a cover."""
    found: list[Layout] = []
    refusals = []
    for options in sheets:
        try:
            found.append(layout := _best_header(inspect, options, expected))
        except Refusal as refusal:
            if refusal.code != "empty" and not any(expected.is_met_by(f.names) for f in found):
                raise
            refusals.append(refusal)
            continue
        if expected.is_met_by(layout.names) and not is_short(source, layout):
            break
    if not found:
        raise refusals[0] if refusals else empty_file(FileOptions())
    return max(
        found, key=lambda each: (expected.count_in(each.names), not is_cover(source, each, found))
    )


def _best_header(
    inspect: Callable[[FileOptions], Layout], options: FileOptions, expected: Expected
) -> Layout:
    """A header of one name can look like a title, or be names with spaces between them. A full
    title can look like a header."""
    layout = inspect(options)
    if layout.format not in ("csv", "xlsx") or expected.is_met_by(layout.names):
        return layout
    if layout.format == "csv" and not options.delimiter:
        with suppress(Refusal):
            spaced = inspect(replace(options, delimiter=" "))
            is_table = spaced.usual_width == len(spaced.names) and len(layout.names) == 1
            if is_table and expected.count_in(spaced.names) > expected.count_in(layout.names):
                return spaced
    for skip_rows in range(_TITLES_TRIED if layout.has_header and options.skip_rows is None else 0):
        with suppress(Refusal):
            other = inspect(replace(options, skip_rows=skip_rows))
            if _could_be_header(other, skip_rows, layout) and expected.is_met_by(other.names):
                return other
    return layout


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
        is_known = layout.end is not None or layout.skip_footer == 0
        find_footer = None if is_known else partial(_footer_size, layout, cursor.notes)
        with open_window(source, layout, cursor, limits, find_footer) as window:
            window.fill(ahead)
            yield from (read_delimited if layout.format == "csv" else read_json)(window, layout)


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
        as_json = None
        if not options.delimiter:
            as_json = inspect_json(window, layout, layout.member or source.name, options, expected)
        if as_json is None:
            layout = inspect_delimited(window, layout, options, expected)
            return replace(layout, encoding=cursor.encoding)
    names = first_block(source, as_json, limits).names
    return replace(as_json, names=names[: limits.columns + 1], has_header=True)


def _with_end(source: Source, layout: Layout, options: FileOptions, limits: Limits) -> Layout:
    """Where the records end. That of a long stream is found only by reading it."""
    wanted = options.skip_footer
    has_footer = layout.format == "csv" or wanted or layout.usual_footer
    if layout.format == "json" or wanted == 0 or not has_footer:
        return layout
    layout = replace(layout, skip_footer=wanted)
    with open_window(source, layout, Cursor(0, encoding=layout.encoding), limits) as window:
        window.fill(TAIL_BYTES + 1)
        head = tail = window.buffer[: window.size].tobytes()
        size, is_whole = window.size, window.ended
    if not is_whole and not is_seekable(layout):
        return layout
    if not is_whole:
        with source.open() as file:
            size = file.seek(source.size - TAIL_BYTES) + len(tail := file.read())
    notes = dict(layout.notes)
    end = size - _footer_size(layout, notes, head[:HEAD_BYTES], tail, is_whole)
    lines = wanted or (notes[FOOTER].count if FOOTER in notes else 0)
    return replace(layout, end=end, skip_footer=lines, notes=notes)


def _footer_size(layout: Layout, notes: Notes, head: bytes, tail: bytes, is_whole: bool) -> int:
    text = tail.removesuffix(CTRL_Z)
    if not layout.skip_footer and layout.format == "jsonl":
        if not ends_in_trailer(head[layout.start :], text, layout.usual_footer):
            return len(tail) - len(text)
        layout = replace(layout, skip_footer=layout.usual_footer)
    if not layout.skip_footer:
        return len(tail) - len(text) + footer_size(head, text, is_whole, layout, notes)
    lines = (text[layout.start :] if is_whole else text).rstrip().splitlines(keepends=True)
    if len(lines) <= layout.skip_footer and not is_whole:
        problem = f"The lines that skip_footer skips are over {spell_size(TAIL_BYTES)} in all."
        raise Refusal(f"{problem} Take them out of the file.", "limit")
    if not (skipped := lines[-layout.skip_footer :]):
        return 0
    add_note(notes, FOOTER, len(skipped), text=to_text(skipped[0], layout.encoding))
    return len(tail) - len(text.rstrip()) + sum(map(len, skipped))


def _encoding_of(source: Source, layout: Layout, limits: Limits) -> str | None:
    with open_window(source, layout, Cursor(0), limits) as window:
        window.fill(HEAD_BYTES)
        head = window.buffer[: window.size]
    mark = head[:MARK_BYTES].tobytes()
    if mark.startswith(codecs.BOM_UTF8):
        return UTF8
    if mark.startswith((_PARQUET, _OLD_EXCEL)) or compression_of(mark) or is_tar(mark):
        raise Refusal(
            "The archive holds a workbook, a Parquet file or another archive. Send that unpacked.",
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
