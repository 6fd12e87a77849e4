"""From the bytes of a text file to UTF-8."""

import codecs

import numpy as np
import pyarrow as pa

from lookupsite.errors import Refusal
from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array
from lookupsite.tabular.limits import Limits, LineFault
from lookupsite.tabular.source import Cursor

UTF8 = "utf-8"
_CONTEXT_BYTES = 2048


def detect_encoding(data: Array, limits: Limits) -> str:
    import chardet

    # Up to the end of the first line that tells. One bad byte further on must not change the
    # answer, but be refused by line. The start is even, for the sake of UTF-16.
    telling = int((data >= 0x80).argmax())
    start = max(0, telling - _CONTEXT_BYTES) & ~1
    sample = data[start : telling + _CONTEXT_BYTES].tobytes()
    if not has_zeros(data[: 2 * _CONTEXT_BYTES]):
        sample = sample[: telling - start] + sample[telling - start :].splitlines()[0]
    encoding = chardet.detect(sample, include_encodings=limits.encodings)["encoding"]
    if encoding is None:
        raise not_a_table()
    return codecs.lookup(encoding).name.removesuffix("-sig")


def has_zeros(data: Array) -> bool:
    """More than a stray one, as UTF-16 has even where it holds no high byte."""
    return len(data) - int(np.count_nonzero(data)) > 1 + len(data) // 100


def not_a_table() -> Refusal:
    return Refusal(
        "The file is not a table: it is binary data or another kind of document. "
        "Send CSV, XLSX, JSON, JSON Lines or Parquet; "
        "the text formats may be inside gzip or zip. If it is text, set its encoding.",
        "unreadable",
    )


def is_wide(encoding: str | None) -> bool:
    """Whether ASCII characters are other bytes in this encoding, as they are in UTF-16."""
    return encoding is not None and "\n".encode(encoding) != b"\n"


def to_utf8(data: Array, cursor: Cursor, limits: Limits) -> Array:
    """Whole lines from `cursor` on, checked. It is `data` itself if that is UTF-8 already."""
    if is_wide(cursor.encoding) or arrays.is_ascii(data):  # a wide stream arrives converted
        return data
    if cursor.encoding is None:  # what came before was ASCII, which rules out the wide ones
        cursor.encoding = UTF8 if is_wide(found := detect_encoding(data, limits)) else found
    if cursor.encoding == UTF8 and is_utf8(data):
        return data
    try:
        return np.frombuffer(str(data.data, cursor.encoding).encode(), np.uint8)
    except UnicodeDecodeError as error:
        line = cursor.lines + count_lines(data[: error.start]) + 1
        raise LineFault(line, wrong_encoding(cursor.encoding), "encoding") from None


def is_utf8(data: Array) -> bool:
    try:
        arrays.text_of(np.array([0, len(data)]), data).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def wrong_encoding(encoding: str | None) -> str:
    return f"The text is not valid {encoding}. Set the encoding, or save the whole file as UTF-8."


def count_lines(data: Array) -> int:
    text = data.tobytes()
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")
