"""What a user can say about a file, and what was made of it."""

import codecs
from typing import Literal, TypeAlias

import msgspec

from lookupsite.errors import Refusal
from lookupsite.tabular.names import quoted

Format: TypeAlias = Literal["csv", "xlsx", "jsonl", "json", "parquet"]

# For messages: what a page calls each setting and its choices, and then what the API does.
SETTING_IN_WORDS = {
    "decimal": "decimal mark (decimal) to a point (“.”) or a comma (“,”)",
    "date_order": "date order (date_order) to day first (dmy) or month first (mdy)",
}
_DELIMITER_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "bar": "|",
    "pipe": "|",
}


class FileOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    """Whatever is None is taken from the file."""

    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    date_order: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.encoding is not None:
            msgspec.structs.force_setattr(self, "encoding", _codec(self.encoding))
        if self.delimiter is not None:
            msgspec.structs.force_setattr(self, "delimiter", _delimiter(self.delimiter))
        if self.skip_rows is not None and self.skip_rows < 0:
            raise Refusal("skip_rows is a number of lines, so it cannot be negative.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise Refusal("date_order must be dmy or mdy.")
        if self.decimal not in (None, ".", ","):
            raise Refusal("decimal must be “.” or “,”.")


class Layout(msgspec.Struct, frozen=True, kw_only=True):
    """How a file is written, as learned from its head."""

    format: Format
    names: list[str]  # of a JSON file, only those seen in the head
    compression: Literal["gzip", "zip"] | None = None
    encoding: str | None = None  # None while only ASCII has been seen
    has_bom: bool = False
    has_header: bool = True
    skipped: int = 0  # lines above the header
    start: int = 0  # the position of the first record
    lines: int = 0  # before the first record
    delimiter: str | None = None
    padded: bool = False  # a space follows each delimiter
    newline: str = "\n"
    header_cells: list[str] = []  # as written, quotes and all; empty where the name is new
    usual_width: int = 0
    bracketed: bool = False  # the JSON records are in an array
    sheet: str | None = None
    sheets: list[str] = []
    decimal: str | None = None
    date_order: str | None = None
    given: list[str] = []  # which of those two the user set


def _codec(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise Refusal(
            f"The encoding {quoted(encoding)} is not known. Try utf-8, utf-16 or windows-1252."
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def _delimiter(given: str) -> str:
    delimiter = _DELIMITER_NAMES.get(given.lower(), given)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise Refusal(
            f"The delimiter {quoted(given)} cannot be used. Give one character, such as “,”, “;” "
            "or “|”, or the word tab."
        )
    return delimiter
