"""Reading JSON Lines and JSON arrays."""

import codecs
import dataclasses
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec
import numpy as np
from msgspec.structs import replace

from lookupsite.engine.columns.arrays import Array, Mask
from lookupsite.engine.formats.blocks import Block, BlockPosition, Reject
from lookupsite.engine.formats.encodings import UTF8, count_lines, to_utf8, wrong_encoding
from lookupsite.engine.formats.json.block import JsonBlock
from lookupsite.engine.formats.json.documents import (
    Outline,
    dictionary_block,
    inspect_document,
    outline_of,
)
from lookupsite.engine.formats.json.objects import Objects
from lookupsite.engine.formats.json.scanner import OPEN, OPEN_LIST, VALUE, VALUE_END
from lookupsite.engine.formats.json.splitter import RecordSpans, split_lines, split_values
from lookupsite.engine.formats.json.tokens import loads
from lookupsite.engine.formats.notes import COMMENTS, Notes, add_note
from lookupsite.engine.formats.options import NONE, Expected, FileOptions, Layout
from lookupsite.engine.formats.source import Source
from lookupsite.engine.formats.text import TextReader, skip_last_lines
from lookupsite.engine.formats.window import BLOCK_RECORDS, Window, with_slack
from lookupsite.engine.limits import Limits, LineFault
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

_VALUE = msgspec.json.Decoder(msgspec.Raw)
_ARRAY_START = re.compile(rb"\s*\[(?=\s*[{\]])")
_ARRAY_OF_VALUES = re.compile(rb'\s*\[\s*(\[\s*[-"\d]|"[^"]*"\s*,\s*[-"\d])')
_OBJECT_START = re.compile(rb'\s*\{\s*["}]')
_LATE_START = re.compile(rb'[\r\n](?=\[\s*\{\s*"|\{\s*")')
_BEFORE_OBJECT = re.compile(rb',(?=\s*\{\s*["}])')
_TRIAL_LINES, _GUESSES, _SEEK_BYTES = 20, 256, 1 << 20
_SMALL_BYTES = 16 << 10
_CUT_OFF = "The JSON is cut off, or other text follows it. Save it again."
MOST_RECORDS = 500_000
NOT_AN_OBJECT = "The record is not a JSON object."


class JsonReader(TextReader):
    def inspect_head(
        self, window: Window, layout: Layout, name: str, options: FileOptions, expected: Expected
    ) -> Layout | None:
        """Detects JSON Lines too, since one look at the head tells the two apart."""
        return None if options.delimiter else _inspect(window, layout, name, options, expected)

    def split(self, source: Source, layout: Layout, chunk_bytes: int) -> list[int]:
        is_array = layout.bracketed and not layout.records
        return super().split(source, layout, chunk_bytes) if is_array else [layout.start]

    def seek_record(self, window: Window, layout: Layout) -> None:
        """Move past the first comma that objects follow, unless their array ends too soon."""
        window.fill(_SEEK_BYTES)
        text, at = window.buffer[: window.size].tobytes(), 0
        for _ in range(_GUESSES):
            if not (comma := _BEFORE_OBJECT.search(text, at)):
                break
            rest, at = window.buffer[comma.end() :], comma.end()
            split = split_values(rest, window.size - at, bracketed=True)
            first = Objects(rest, split.starts[:1], split.ends[:1], may_be_invalid=True)
            if not first.depths.any():
                continue
            if not split.closed or (window.ended and not text[at + split.size :].strip()):
                window.advance(at)
                return
            at += split.size
        window.advance(window.size)

    def read_window(self, window: Window, layout: Layout) -> Iterator[Block]:
        if layout.is_dictionary:
            yield _read_dictionary(window, layout)
        elif layout.records:
            yield from _read_documents(window, layout)
        else:
            yield from _read_records(window, layout)


class JsonLinesReader(TextReader):
    def read_window(self, window: Window, layout: Layout) -> Iterator[Block]:
        return _read_records(window, layout)

    def may_have_footer(self, layout: Layout, options: FileOptions) -> bool:
        return bool(options.skip_footer or layout.usual_footer)

    def guess_footer(
        self, layout: Layout, notes: Notes, head: bytes, tail: bytes, is_whole: bool
    ) -> int:
        """The usual lines, if each of them lacks the first key of the first record."""
        key = re.search(rb'"[^"]*"(?=\s*:)', head[layout.start :])
        last = tail.rstrip().splitlines()[-layout.usual_footer :]
        if key is None or any(key[0] in line for line in last):
            return 0
        return skip_last_lines(
            replace(layout, skip_footer=layout.usual_footer), notes, tail, is_whole
        )


def _inspect(
    window: Window, layout: Layout, name: str, options: FileOptions, expected: Expected
) -> Layout | None:
    """The layout, if the file is JSON. Its name only decides what its head leaves open."""
    head = window.buffer[: window.size].tobytes()
    named = re.search(r"\.(json|jsonl|ndjson)(\.\w+)?$", name.lower())
    if _ARRAY_OF_VALUES.match(head):
        raise Refusal(
            "The JSON holds arrays of values, which have no field names. "
            'Write each record as an object, such as {"name": "value"}, or send CSV.',
            "unreadable",
        )
    if opening := _ARRAY_START.match(head) or (
        named and named[1] == "json" and re.match(rb"\s*\[", head)
    ):
        window.advance(opening.end(), count_lines(window.buffer[: opening.end()]))
        start, lines = window.cursor.position, window.cursor.lines
        return replace(layout, format="json", bracketed=True, start=start, lines=lines)
    lines_ = list(islice(filter(None, map(bytes.strip, head.split(b"\n", 200))), _TRIAL_LINES))
    whole = [line.startswith(b"{") and line.endswith(b"}") for line in lines_]
    if _OBJECT_START.match(head):
        several_lines = len(whole) > 1 and not whole[0] and 2 * sum(whole) < len(whole)
        layout = replace(layout, format="json" if several_lines else "jsonl")
        is_by_line = bool(named and named[1] != "json") and not several_lines
        return inspect_document(window, layout, options, expected, is_by_line)
    mark = layout.comment or next((m for m in ("#", "//") if head.startswith(m.encode())), None)
    rest = [
        line.removeprefix(codecs.BOM_UTF8)
        for line in lines_
        if not (mark and line.startswith(mark.encode()))
    ]
    objects = sum(bool(_OBJECT_START.match(line)) for line in rest)
    is_likely = 2 * objects > len(rest) and (mark or (len(rest) > 2 and rest[0].startswith(b"{")))
    if objects and (named or is_likely):
        return replace(layout, format="jsonl", comment=None if options.comment == NONE else mark)
    if named and (late := _LATE_START.search(head)):
        line = count_lines(window.buffer[: late.end()]) + 1
        raise LineFault(1, f"This is not JSON, which starts only on line {line}. Take it out.")
    return None


def _read_records(window: Window, layout: Layout) -> Iterator[JsonBlock]:
    cursor, is_cut_off = window.cursor, False
    while not (window.finished or is_cut_off):
        window.fill()
        split = _split(window.buffer, window.whole_size(), window.room, window.ended, layout)
        if not split.size:
            if not (is_cut_off := window.ended):
                window.grow()
            continue
        block = _next_block(window, split, layout)
        window.advance(split.size, split.lines, len(split.starts))
        yield block
        if split.closed:
            if not layout.records:
                _skip_end(window)
            return
    if layout.bracketed:
        window.fill(1)
        # A later chunk starts at the end if the one before it has read the closing bracket.
        if not window.size and cursor.position == cursor.start != layout.start:
            return
        if is_cut_off or not window.size:
            problem = "The JSON array never closes: the file is cut off. Save it again."
            raise LineFault(_next_line(window), problem)
    elif is_cut_off:
        _skip_end(window)


def _read_dictionary(window: Window, layout: Layout) -> Block:
    while not window.ended:
        window.grow()
    text = _take(window, window.size, layout)
    limits = dataclasses.replace(window.limits, cell_bytes=window.limits.record_bytes)
    block = dictionary_block(json_document(with_slack(text), len(text), limits), window.limits)
    window.cursor.progress = 1.0
    return block


def _read_documents(window: Window, layout: Layout) -> Iterator[JsonBlock]:
    """Objects one after another, each with its records in the same array.

    A cursor past the start is at a block's `position`, inside an array that was checked before.
    """
    cursor, before = window.cursor, b""
    cursor.stop = None  # only a preview sets one, and that takes the first block alone
    is_inside = cursor.position > layout.start
    while is_inside or _has_more(window):
        line = _next_line(window)
        opening = b"" if is_inside else _take_opening(window, layout, line)
        before += opening
        place = BlockPosition(cursor.position, cursor.lines)
        for block in _read_records(window, layout):
            if block.size or block.rejects:
                block.before, block.place, before = before, place, b""
                yield block
            place = BlockPosition(cursor.position, cursor.lines)
        closing = b"]" + _take(
            window, _whole_outline(window, inside=layout.records).end or 0, layout
        )
        if not is_inside:
            _problem(np.frombuffer(opening + closing, np.uint8), line, window.limits, by_line=False)
        before, is_inside = before + closing, False
    nothing = np.zeros(0, np.int64)
    block = JsonBlock(Objects(with_slack(b""), nothing, nothing), nothing)
    block.before = before
    yield block


def _take_opening(window: Window, layout: Layout, line: int) -> bytes:
    """An object's text up to its records."""
    outline = _whole_outline(window, wanted=layout.records)
    if not outline.arrays:
        path = quoted(".".join(layout.records))
        raise LineFault(line, f"The object here has no array at {path}, where the records are.")
    return _take(window, outline.arrays[0].start, layout)


def _has_more(window: Window) -> bool:
    window.fill(_SMALL_BYTES)
    return not window.ended or bool(window.buffer[: window.size].tobytes().strip())


def _whole_outline(window: Window, **where: Sequence[str]) -> Outline:
    while not ((outline := outline_of(window, **where)).end or outline.arrays):
        if window.ended:
            raise LineFault(window.cursor.lines + 1, _CUT_OFF)
        window.grow()
    return outline


def _take(window: Window, size: int, layout: Layout) -> bytes:
    text = to_utf8(window.buffer[:size], window.cursor, window.limits, layout.code_page)
    window.advance(size)
    window.cursor.lines += count_lines(text)
    return text.tobytes()


def _next_block(window: Window, split: RecordSpans, layout: Layout) -> JsonBlock:
    buffer, cursor, by_line, is_utf8 = window.buffer, window.cursor, layout.format == "jsonl", True
    try:
        if (
            converted := to_utf8(
                text := buffer[: split.size], cursor, window.limits, layout.code_page
            )
        ) is not text:
            buffer = with_slack(converted)
            split = _split(buffer, len(converted), len(converted), True, layout)
    except LineFault:
        if not by_line or cursor.encoding != UTF8:
            raise
        is_utf8 = False  # the lines at fault are rejects, like any other bad line
    block = json_block(buffer, split, cursor.lines, window.limits, by_line, is_utf8)
    if layout.comment and (
        comments := [r for r in block.rejects if r.text.startswith(layout.comment)]
    ):
        add_note(cursor.notes, COMMENTS, len(comments), comments[0].line, comments[0].text)
        block.rejects = [each for each in block.rejects if not each.text.startswith(layout.comment)]
    return block


def json_document(buffer: Array, size: int, limits: Limits) -> JsonBlock:
    """The records of a text that is one object, or one array of them."""
    text = buffer[:size]
    _problem(text, 1, limits, by_line=False)
    start = size - len(text.tobytes().lstrip())
    if text[start] not in (OPEN, OPEN_LIST):
        raise LineFault(1, "The JSON must be an object, or an array of objects.", "bad_json")
    lines = count_lines(text[:start]) if start else 0
    if text[start] == OPEN:
        return _checked(
            Objects(buffer, np.array([start]), np.array([size])), np.array([lines + 1]), limits
        )
    split = split_values(buffer[start + 1 :], size - start - 1, True, MOST_RECORDS + 1)
    check_count(len(split.starts))
    return json_block(buffer[start + 1 :], split, lines, limits, by_line=False)


def check_count(records: int) -> None:
    """For text that is read as one block. A record takes memory however short it is."""
    if records > MOST_RECORDS:
        problem = f"There are over the limit of {MOST_RECORDS:,} events."
        raise Refusal(f"{problem} Send fewer at once, or run them as a file.", "limit")


def json_block(
    buffer: Array,
    split: RecordSpans,
    lines_before: int,
    limits: Limits,
    by_line: bool,
    is_utf8: bool = True,
) -> JsonBlock:
    """The records that are objects. A bad line is a reject, but bad JSON in an array is a fault."""
    starts, ends, lines = split.starts, split.ends, split.record_lines + (lines_before + 1)
    objects = Objects(buffer, starts, ends, may_be_invalid=True)
    good: Mask = objects.depths > 0
    rejects = []
    for n in (~good).nonzero()[0].tolist() if is_utf8 else range(len(good)):
        record, line = buffer[starts[n] : ends[n]], int(lines[n])
        if (problem := _problem(record, line, limits, by_line)) or not good[n]:
            good[n] = False
            text = str(record.data, "utf-8", "backslashreplace")
            rejects.append(Reject(line, problem or NOT_AN_OBJECT, text))
    if rejects:
        objects, lines = objects.take(good.nonzero()[0]), lines[good]
    return _checked(objects, lines, limits, rejects)


def _split(buffer: Array, size: int, room: int, final: bool, layout: Layout) -> RecordSpans:
    most = 2 * BLOCK_RECORDS  # a window is sized by the records before, which may have been longer
    if layout.format == "jsonl":
        return split_lines(buffer, size, room, final, most)
    return split_values(buffer, size, layout.bracketed, most, room)


def _problem(record: Array, line: int, limits: Limits, by_line: bool) -> str | None:
    try:
        loads(str(record.data, "utf-8"), _VALUE)
    except UnicodeDecodeError:
        return wrong_encoding(UTF8)
    except RecursionError:
        raise limits.too_deep(line) from None
    except msgspec.DecodeError as error:
        fault = bad_json(error, record, line)
        if by_line:
            return fault.problem
        raise fault from None
    return None


def bad_json(error: Exception, text: Array, first_line: int) -> LineFault:
    said = re.fullmatch(r"(?:JSON is malformed: )?(.*?)(?: \(byte (\d+)\))?", str(error))
    assert said
    before = text[: int(said[2] or len(text))]
    column = len(re.split("[\r\n]", str(before.data, "utf-8", "replace"))[-1]) + 1
    problem = f"The JSON is not valid at column {column}: {said[1].lower()}."
    return LineFault(first_line + count_lines(before), problem, "bad_json")


def _checked(
    objects: Objects, lines: Array, limits: Limits, rejects: Sequence[Reject] = ()
) -> JsonBlock:
    if len(lines) and objects.depths[deepest := objects.depths.argmax()] > limits.json_depth:
        raise limits.too_deep(int(lines[deepest]))
    if np.count_nonzero(objects.ends - objects.starts > limits.cell_bytes):
        sizes = objects.members[:, VALUE_END] - objects.members[:, VALUE] - len('""')
        if sizes.max(initial=0) > limits.cell_bytes:
            record = np.searchsorted(objects.firsts, sizes.argmax(), "right") - 1
            raise limits.oversized_cell(int(lines[record]))
    return JsonBlock(objects, lines, rejects)


def _skip_end(window: Window) -> None:
    """Only blanks may follow the last record."""
    while window.size or not window.ended:
        if (text := window.buffer[: window.whole_size()]).tobytes().strip():
            raise LineFault(_next_line(window), _CUT_OFF)
        window.advance(len(text), count_lines(text))
        window.fill(_SMALL_BYTES)


def _next_line(window: Window) -> int:
    """The first line from the cursor on that is not blank."""
    rest = window.buffer[: min(window.size, _SMALL_BYTES)].tobytes()
    return window.cursor.lines + count_lines(window.buffer[: len(rest) - len(rest.lstrip())]) + 1
