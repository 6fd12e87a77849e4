"""What the text formats share: reading through a window, chunks of bytes, and footer lines."""

import re
from abc import abstractmethod
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager
from functools import partial

from msgspec.structs import replace

from lookupsite.engine.formats.base import Reader
from lookupsite.engine.formats.blocks import Block
from lookupsite.engine.formats.encodings import to_text
from lookupsite.engine.formats.notes import FOOTER, Notes, add_note
from lookupsite.engine.formats.options import Expected, FileOptions, Layout
from lookupsite.engine.formats.source import Cursor, Source
from lookupsite.engine.formats.window import (
    HEAD_BYTES,
    TAIL_BYTES,
    Window,
    is_seekable,
    line_starts,
    open_window,
    seek_line,
    size_without_ctrl_z,
)
from lookupsite.engine.limits import Limits, format_size
from lookupsite.errors import Refusal

LINE_END = re.compile(rb"\r\n?|\n")


class TextReader(Reader):
    """Its file is unpacked and decoded first, so it is detected by `inspect_head`."""

    def inspect_head(
        self, window: Window, layout: Layout, name: str, options: FileOptions, expected: Expected
    ) -> Layout | None:
        """The layout, or None if the text is in another format. `name` is the file's."""
        return None

    @abstractmethod
    def read_window(self, window: Window, layout: Layout) -> Iterator[Block]: ...

    def seek_record(self, window: Window, layout: Layout) -> None:
        """Move from the middle of a record to where the next seems to start."""
        seek_line(window)
        window.advance(next(line_starts(window), window.size))

    def may_have_footer(self, layout: Layout, options: FileOptions) -> bool:
        return False

    def guess_footer(
        self, layout: Layout, notes: Notes, head: bytes, tail: bytes, is_whole: bool
    ) -> int:
        """The bytes at the end of `tail` that are not records."""
        return 0

    def split(self, source: Source, layout: Layout, chunk_bytes: int) -> list[int]:
        size = (source.size if layout.end is None else layout.end) - layout.start
        count = max(1, -(-size // chunk_bytes))
        return [layout.start + size * number // count for number in range(count)]

    def open(
        self, source: Source, layout: Layout, limits: Limits, cursor: Cursor
    ) -> AbstractContextManager[Window]:
        """The text from the cursor to the footer."""
        is_known = layout.end is not None or layout.skip_footer == 0
        find_footer = None if is_known else partial(self.footer_size, layout, cursor.notes)
        return open_window(source, layout, cursor, limits, find_footer)

    def read(
        self, source: Source, layout: Layout, limits: Limits, cursor: Cursor, ahead: int
    ) -> Generator[Block, None, None]:
        with self.open(source, layout, limits, cursor) as window:
            window.fill(ahead)
            if not cursor.exact:
                self.seek_record(window, layout)
            cursor.start = cursor.position
            yield from self.read_window(window, layout)

    def inspect(
        self,
        source: Source,
        layout: Layout,
        options: FileOptions,
        limits: Limits,
        expected: Expected,
    ) -> Layout:
        """Adds where the records end. That of a long stream is found only by reading it."""
        if (wanted := options.skip_footer) == 0 or not self.may_have_footer(layout, options):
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
        end = size - self.footer_size(layout, notes, head[:HEAD_BYTES], tail, is_whole)
        lines = wanted or (notes[FOOTER].count if FOOTER in notes else 0)
        return replace(layout, end=end, skip_footer=lines, notes=notes)

    def footer_size(
        self, layout: Layout, notes: Notes, head: bytes, tail: bytes, is_whole: bool
    ) -> int:
        """It takes in the blank lines after the last record, which are not worth a notice."""
        text = tail[: size_without_ctrl_z(tail)]
        if layout.skip_footer:
            size = skip_last_lines(layout, notes, text, is_whole)
        else:
            size = self.guess_footer(layout, notes, head, text, is_whole)
        text, first = text[: len(text) - size], layout.start * is_whole
        filled = len(text.rstrip(f"\r\n\t {layout.delimiter or ''}".encode()))
        ending = LINE_END.search(text, filled)
        return len(tail) - min(max(ending.end(), first) if ending else len(text), len(text))


def skip_last_lines(layout: Layout, notes: Notes, tail: bytes, is_whole: bool) -> int:
    """The bytes of the last `layout.skip_footer` lines."""
    count = layout.skip_footer or 0
    lines = (tail[layout.start :] if is_whole else tail).rstrip().splitlines(keepends=True)
    if len(lines) <= count and not is_whole:
        problem = f"The lines that skip_footer skips are over {format_size(TAIL_BYTES)} in all."
        raise Refusal(f"{problem} Take them out of the file.", "limit")
    if not (skipped := lines[-count:]):
        return 0
    add_note(notes, FOOTER, len(skipped), text=to_text(skipped[0], layout.encoding))
    return len(tail) - len(tail.rstrip()) + sum(map(len, skipped))
