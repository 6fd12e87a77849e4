"""From the bytes of a text file to UTF-8."""

import codecs
import re

import numpy as np
import pyarrow as pa

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.formats.source import Cursor
from lookupsite.engine.limits import Limits, LineFault
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

UTF8, WESTERN = "utf-8", "cp1252"
_OTHER_LATIN = re.compile(r"cp125[0478]|iso8859-(2|3|4|9|1[0346])")
_SAMPLE_BYTES = 256 << 10
_LONGEST_CELL = 2048
_CLEAR_LEAD = 1.25  # with less, Western text is asked about more often, and little is gained
# Icelandic is rare, and its ð, þ and ý have the bytes of common Turkish and Baltic letters.
_ICELANDIC, _ICELANDIC_WEIGHT = re.compile("[ðþýÐÞÝ]".encode(WESTERN)), 0.6
# A sign or two is too little for chardet, which finds Thai in `£5`. These match Windows-1252 text.
_SIGNS = re.compile(
    r"""(?x) (?<![^\0-\x7f]) (?:
        (?<![A-Za-z]) (?: [£¥€¢§°±µ×÷·•¼½¾²³ºªØø¬¶‰†] | ±[¼½¾] | [¼½¾][°×] ) (?![@-~])
        | °[CFKNSEW]?(?![@-~]) | µ(?=[A-Za-z]) | (?<=m)[²³](?![@-~]) | (?<=[Nn])º(?![@-~])
        | (?<![A-Za-z])[£¥€](?:[kKmM]|bn)(?![@-~])
        | (?<=\d)[×ºª] | [©®™«»“”‘’–—…](?![@-~]) | [«“‘’–—¿¡©](?=[A-Za-z][A-Za-z ])
        | (?<=[A-Za-z])[áéíóú]?ñ(?=[aeiou]) | (?<=\ )à(?=\ )
        | (?: ÄÖÜ | äöü | ÅÄÖ | åäö | ÆØÅ | æøå )+ß?
    ) (?![^\0-\x7f])"""
)
# Latin alphabets have an accent or two among plain letters. Other scripts have runs of high bytes.
_ACCENTS = re.compile(
    rb"""(?x) (?<![\x80-\xff]) (?:
        (?<=[A-Za-z]) [\xc0-\xff] | [\xc0-\xff] (?=[A-Za-z])
        | (?<=[A-Za-z]{2}) [\x80-\xff] | [\x80-\xff] (?=[A-Za-z]{2})
        | (?<=[A-Za-z]) [\xdf-\xff]{2} | [\xdf-\xff]{2} (?=[a-z])
        | (?<=[A-Za-z]) [\x80-\xff]{2} (?=[a-z])
    ) (?![\x80-\xff])"""
)


class EncodingInDoubt(LineFault):
    def __init__(self, line: int, text: bytes, encoding: str) -> None:
        readings = " or as ".join(
            f"{quoted(text.decode(each, 'replace'))} ({each.replace('cp', 'windows-')})"
            for each in (encoding, WESTERN)
        )
        problem = f"The text could be read as {readings}."
        super().__init__(line, f"{problem} Set the encoding, or save it as UTF-8.", "encoding")
        self.encoding = encoding


def detect_encoding(
    data: Array, limits: Limits, code_page: str | None = None, lines_before: int = 0
) -> str:
    """`code_page` is what to take if the text is not Unicode."""
    # Only the cells that are not ASCII: a page of English would outvote them.
    start = max(0, int((data >= 0x80).argmax()) - _LONGEST_CELL)
    head = data[start : start + _SAMPLE_BYTES].tobytes()
    cells = [cell for cell in dict.fromkeys(re.split(rb'[\r\n\t,;"]', head)) if not cell.isascii()]
    sample, candidates = b"\n".join(cells), limits.encodings
    if has_zeros(data[:_LONGEST_CELL]) or data[:2].tobytes() in (b"\xff\xfe", b"\xfe\xff"):
        sample = data[:_LONGEST_CELL].tobytes()
    elif 2 * sum(map(_is_utf8_cell, cells)) >= len(cells):
        return UTF8  # a bad byte in such a file is refused by line
    elif WESTERN in map(_codec, candidates) and _is_latin(words := _without_signs(sample)):
        if words.isascii():
            return code_page or WESTERN
        sample, candidates = words, tuple(filter(_is_latin_page, candidates))
    scores = _scores(sample, candidates)
    best = next(iter(scores))
    if best.startswith("utf") or not (code_page or _is_doubtful(best, sample)):
        return best
    is_close = _is_latin_page(best) and scores[best] <= _CLEAR_LEAD * scores.get(WESTERN, -1)
    if code_page or is_close or sample.decode(best, "replace") == sample.decode(WESTERN, "replace"):
        return code_page or WESTERN
    for number, line in enumerate(head.splitlines(), lines_before + count_lines(data[:start]) + 1):
        if line.decode(best, "replace") != line.decode(WESTERN, "replace"):
            at = next(n for n, byte in enumerate(line) if _differs(byte, best))
            raise EncodingInDoubt(number, line[max(0, at - 40) : at + 40], best)
    return WESTERN


def has_zeros(data: Array) -> bool:
    """More than a stray one, as UTF-16 has even where it holds no high byte."""
    return len(data) - int(np.count_nonzero(data)) > 1 + len(data) // 100


def not_a_table() -> Refusal:
    return Refusal(
        "The file is not a table: it is binary data or another kind of document. "
        "Send CSV, XLSX, JSON, JSON Lines or Parquet, which may be compressed or in an archive. "
        "If it is text, set its encoding.",
        "unreadable",
    )


def is_wide(encoding: str | None) -> bool:
    """Whether ASCII characters are other bytes in this encoding, as they are in UTF-16."""
    return encoding is not None and "\n".encode(encoding) != b"\n"


def to_text(data: bytes, encoding: str | None) -> str:
    """For guessing and for messages, where a bad byte does no harm."""
    return data.decode(UTF8 if not encoding or is_wide(encoding) else encoding, "replace")


def to_utf8(data: Array, cursor: Cursor, limits: Limits, code_page: str | None = None) -> Array:
    """Whole lines from `cursor` on, checked. It is `data` itself if that is UTF-8 already."""
    if is_wide(cursor.encoding) or arrays.is_ascii(data):  # a wide stream arrives converted
        return data
    if cursor.encoding in (None, UTF8) and is_utf8(data):
        cursor.encoding = UTF8
        return data
    if cursor.encoding is None:  # what came before was ASCII, which rules out the wide ones
        try:
            found = detect_encoding(data, limits, code_page, cursor.lines)
        except EncodingInDoubt as doubt:
            cursor.encoding = doubt.encoding  # an earlier chunk may know better
            raise
        cursor.encoding = UTF8 if is_wide(found) else found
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


def _scores(sample: bytes, candidates: tuple[str, ...]) -> dict[str, float]:
    """The likeliest first."""
    import chardet

    fallback = WESTERN if WESTERN in map(_codec, candidates) else candidates[0]
    found = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=candidates, no_match_encoding=fallback
    )
    scores = {_codec(each["encoding"]): each["confidence"] for each in found if each["encoding"]}
    if WESTERN in scores and _ICELANDIC.search(sample):
        scores[WESTERN] *= _ICELANDIC_WEIGHT
    if not scores:
        raise not_a_table()
    return dict(sorted(scores.items(), key=lambda each: -each[1]))


def _without_signs(sample: bytes) -> bytes:
    text = sample.decode(WESTERN, "surrogateescape").replace("\xa0", " ")
    return _SIGNS.sub(" ", text).encode(WESTERN, "surrogateescape")


def _is_latin(words: bytes) -> bool:
    """Whether most of the high bytes are accented letters, and none are a word of their own."""
    others = _ACCENTS.sub(b" ", words)
    has_run = re.search(rb"(?<![A-Za-z\x80-\xff])[\x80-\xff]{4,}+(?![A-Za-z])", others)
    return not has_run and 2 * _count_high(others) <= _count_high(words)


def _count_high(text: bytes) -> int:
    return len(text) - len(text.decode("ascii", "ignore"))


def _is_latin_page(encoding: str) -> bool:
    return _codec(encoding) == WESTERN or bool(_OTHER_LATIN.fullmatch(_codec(encoding)))


def _is_doubtful(encoding: str, sample: bytes) -> bool:
    """Another Latin page, or another script on the evidence of single letters."""
    if _is_latin_page(encoding):
        return encoding != WESTERN
    return not re.search(r"[^\0-\x7f]{2}", sample.decode(encoding, "replace")) and not re.search(
        rb"[\x80-\xff]{2}", sample
    )


def _codec(name: str) -> str:
    return codecs.lookup(name).name.removesuffix("-sig")


def _differs(byte: int, encoding: str) -> bool:
    return bytes([byte]).decode(encoding, "replace") != bytes([byte]).decode(WESTERN, "replace")


def _is_utf8_cell(cell: bytes) -> bool:
    """The sample may end within a character, but then the cell has whole ones too."""
    try:
        return not codecs.utf_8_decode(cell, None, False)[0].isascii()
    except UnicodeDecodeError:
        return False
