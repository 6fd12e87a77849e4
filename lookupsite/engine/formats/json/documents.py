"""JSON files whose records lie inside one object: in an array, or as a dictionary's members."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np
from msgspec.structs import replace

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.formats.blocks import ColumnBlock, check_cells
from lookupsite.engine.formats.encodings import to_text
from lookupsite.engine.formats.json.block import JsonBlock
from lookupsite.engine.formats.json.objects import Objects
from lookupsite.engine.formats.json.scanner import KEY, KEY_END, OPEN
from lookupsite.engine.formats.json.splitter import RecordSpans, split_values
from lookupsite.engine.formats.json.tokens import loads, read_tokens
from lookupsite.engine.formats.options import NONE, Expected, FileOptions, Layout
from lookupsite.engine.formats.window import LF, Window
from lookupsite.engine.limits import Limits
from lookupsite.engine.names import find_name, free_name, quoted
from lookupsite.errors import Refusal

KEY_NAME, VALUE_NAME = "key", "value"
_TOKEN = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}\[\]"]')
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
# What APIs call the array of a page's records, and what they put beside it.
_USUAL_ARRAY = re.compile(r"(?i)records|items|data|value|results?|rows|entries|events|hits")
_PAGING = re.compile(r"(?i)[@_$].*|(next|prev|total|page|has_?more).*|count|offset|limit|cursor")
_SAMPLED_RECORDS = 100
_MOST_ARRAYS = 50


@dataclass(frozen=True)
class Inner:
    """An array that keys alone lead to."""

    path: list[str]
    start: int  # after its bracket
    names: list[str] | None  # of its first elements, if those are objects


@dataclass
class Outline:
    keys: list[str] = field(default_factory=list)  # at the top
    inner_keys: dict[str, set[str]] = field(default_factory=dict)  # of the objects under those
    arrays: list[Inner] = field(default_factory=list)
    end: int | None = None  # of the object, if it ends in the window


def outline_of(window: Window, wanted: Sequence[str] = (), inside: Sequence[str] = ()) -> Outline:
    """Of the object at the cursor, up to the array at `wanted`. It is not checked to be valid.

    With `inside`, the cursor is just after that array.
    """
    text, outline, path, at = window.buffer[: window.size].data, Outline(), list(inside), 0
    while token := _TOKEN.search(text, at):
        at = token.end()
        if token[0] == b"{":
            path.append("")
        elif token[2] and path:
            path[-1] = _key(to_text(token[1], window.cursor.encoding))
            outline.keys += path * (len(path) == 1)
            if len(path) == 2:
                outline.inner_keys.setdefault(path[0], set()).add(path[1])
        elif token[0] == b"[":
            if path == list(wanted):
                outline.arrays = [Inner(path, at, None)]
                break
            elements = split_values(window.buffer[at:], window.size - at, bracketed=True)
            if not (wanted or inside) and len(outline.arrays) < _MOST_ARRAYS:
                names = _names_in(window.buffer[at:], elements, window.cursor.encoding)
                outline.arrays.append(Inner(list(path), at, names))
            if not elements.closed:
                break
            at += elements.size
        elif token[0] == b"}" and path:
            path.pop()
            if not path:
                outline.end = at
                break
        elif not token[1]:  # a string that is cut off, or a stray bracket
            break
    return outline


def inspect_document(
    window: Window, layout: Layout, options: FileOptions, expected: Expected, is_by_line: bool
) -> Layout:
    """`layout` is that of a file whose objects are the records, and stays if they are.

    With `is_by_line`, the file's name says so, and one object reads as it would among many.
    """
    if options.records == NONE:
        return layout
    outline, is_alone = _first_object(window, options.records, expected)
    found = _candidates(outline, options.records, expected)
    if options.records and not found:
        paths = ", ".join(quoted(".".join(each.path)) for each in outline.arrays if each.names)
        fix = f"It has {paths}." if paths else "Leave the option records out."
        raise Refusal(f"The JSON has no array at {quoted(options.records)}. {fix}", "records")
    if not options.records:
        best = found[0] if found else None
        if is_alone and _is_dictionary(outline, best, expected, is_by_line):
            return replace(layout, format="json", is_dictionary=True)
        if best is None or _is_record(outline, best, expected):
            return layout
        if (is_by_line or not is_alone) and not _is_page(outline, best, expected):
            return layout
        if len(found) > 1 and (_score(best, expected) or best.names == found[1].names != []):
            paths = " or ".join(quoted(".".join(each.path)) for each in found[:5])
            problem = f"The records could be those in {paths}."
            raise Refusal(f"{problem} Set records to the one to read.", "records")
    return replace(layout, format="json", bracketed=True, records=found[0].path)


def _first_object(window: Window, records: str | None, expected: Expected) -> tuple[Outline, bool]:
    """Its outline, and whether it is all that the file has. What follows an array counts too."""
    while True:
        outline = outline_of(window)
        if (
            not records
            and not outline.arrays
            and expected.names
            and expected.is_met_by(outline.keys)
        ):
            return outline, False
        if records and _candidates(outline, records, expected):
            return outline, False
        is_alone = not window.buffer[outline.end or window.size : window.size].tobytes().strip()
        if not is_alone or window.ended or window.size > window.limits.record_bytes:
            return outline, is_alone
        window.grow()


def _is_dictionary(
    outline: Outline, best: Inner | None, expected: Expected, is_by_line: bool
) -> bool:
    if not expected.is_lookup:
        return False
    if expected.count_in([KEY_NAME]):
        if find_name(KEY_NAME, outline.keys):
            return False
        if best is None or (best.names and not find_name(KEY_NAME, best.names)):
            return True
    elif is_by_line or expected.count_in(outline.keys, paths=True):
        return False
    elif best is None or expected.names:
        return best is None
    # The members of a dictionary are alike, and those of a wrapper are not.
    own = outline.inner_keys.get(best.path[0], set())
    alike = sum(bool(own & keys) for keys in outline.inner_keys.values())
    return alike > max(1, len(outline.keys) / 2)


def _is_record(outline: Outline, best: Inner, expected: Expected) -> bool:
    """Whether what is needed is at the top. A page's own `count` or `value` is not meant."""
    own = [key for key in outline.keys if key == best.path[0] or _PAGING.fullmatch(key)]
    shadowed = [key for key in own if not best.names or key in best.names]
    at_top = expected.count_in([key for key in outline.keys if key not in shadowed], paths=True)
    return at_top >= max(1, _score(best, expected) * expected.is_lookup)


def _is_page(outline: Outline, best: Inner, expected: Expected) -> bool:
    """Whether one object of several is plainly there just to hold its array."""
    others = [key for key in outline.keys if key != best.path[0]]
    holds_records = _score(best, expected) or (not best.names and _has_usual_name(best))
    return bool(holds_records) and all(map(_PAGING.fullmatch, others))


def _has_usual_name(inner: Inner) -> bool:
    return bool(_USUAL_ARRAY.fullmatch(inner.path[-1]))


def dictionary_block(whole: JsonBlock, limits: Limits) -> ColumnBlock:
    """A row for each member of one object. Values that are all objects become the columns."""
    objects, buffer = whole.objects, whole.objects.buffer
    members, starts = np.arange(len(objects.members)), objects.members[:, KEY].astype(np.int64)
    keys = read_tokens(arrays.gather(buffer, starts - 1, objects.members[:, KEY_END] + 1), members)
    breaks = (buffer[objects.starts[0] : objects.ends[0]] == LF).nonzero()[0]
    lines = breaks.searchsorted(starts - objects.starts[0]) + whole.lines[0]
    if len(members) and (objects.openers(members) == OPEN).all():
        inner = JsonBlock(Objects(buffer, *objects.spans(members)), lines)
        limits.check_columns(len(inner.names))
        columns = {name: inner.column(name) for name in inner.names}
    else:
        columns = {VALUE_NAME: read_tokens(objects.tokens(members), members)}
    columns = {free_name(KEY_NAME, columns): keys} | columns
    for column in columns.values():
        check_cells(column, lines, limits)
    return ColumnBlock(columns, lines)


def _key(token: str) -> str:
    try:
        return str(loads(token))
    except msgspec.DecodeError:
        return token


def _names_in(buffer: Array, elements: RecordSpans, encoding: str | None) -> list[str] | None:
    spans = zip(elements.starts[:_SAMPLED_RECORDS], elements.ends, strict=False)
    texts = [to_text(buffer[a:b].tobytes(), encoding) for a, b in spans]
    try:
        members = [loads(text, _MEMBERS) for text in texts if text.startswith("{")]
    except (msgspec.DecodeError, RecursionError):
        return None
    if 2 * len(members) < len(texts) - texts.count("null"):
        return None
    return list(dict.fromkeys(name for each in members for name in each))


def _score(inner: Inner, expected: Expected) -> int:
    return expected.count_in(inner.names or [], paths=True)


def _candidates(outline: Outline, records: str | None, expected: Expected) -> list[Inner]:
    """The array that is named, or else those of objects that have the most of what is needed."""
    if records:
        return [each for each in outline.arrays if ".".join(each.path) == records][:1]
    found = [each for each in outline.arrays if each.names]
    best = max((_score(each, expected) for each in found), default=0)
    if outline.end and not best and (expected.names or not found):
        empty = [each for each in outline.arrays if each.names == []]
        is_only = len(outline.keys) == 1 and not found
        if empty := list(filter(_has_usual_name, empty)) or empty * is_only:
            return empty[:1]
    if not best:  # pandas, for one, writes `schema.fields` before `data`
        return sorted(found, key=_has_usual_name, reverse=True)
    return [each for each in found if _score(each, expected) == best]
