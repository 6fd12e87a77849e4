"""How a file is read: the user's options, and the layout that is found."""

import codecs
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import msgspec

from lookupsite.engine.formats.notes import Notes
from lookupsite.engine.names import find_name, quoted, visible
from lookupsite.errors import Refusal

NONE = "none"  # as a value of `quote` or `comment`
MOST_FOOTER_LINES = 1000
DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}
_DELIMITER_NAMES = {name: each for each, name in DELIMITERS.items()} | {"\\t": "\t", "pipe": "|"}
_CHOICES = {
    "date_order": ("dmy", "mdy"),
    "decimal": (".", ","),
    "quote": ('"', NONE),
    "escape": ('"', "\\"),
}
_LONGEST_COMMENT_MARK = 8


class FileOptions(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Whatever is None is taken from the file."""

    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    escape: str | None = None
    comment: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    sheet: str | None = None
    member: str | None = None
    records: str | None = None
    language: str | None = None
    date_order: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.encoding is not None:
            msgspec.structs.force_setattr(self, "encoding", _codec(self.encoding))
        if self.delimiter is not None:
            msgspec.structs.force_setattr(self, "delimiter", _delimiter(self.delimiter))
        if self.skip_rows is not None and self.skip_rows < 0:
            raise Refusal("skip_rows is a number of lines, so it cannot be negative.")
        if not 0 <= (self.skip_footer or 0) <= MOST_FOOTER_LINES:
            raise Refusal(f"skip_footer is a number of lines, from 0 to {MOST_FOOTER_LINES:,}.")
        if self.comment is not None and not _is_comment_mark(self.comment):
            raise Refusal(
                f"comment is how a comment line starts, such as “#”, in up to "
                f"{_LONGEST_COMMENT_MARK} ASCII characters; or the word {NONE}."
            )
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise Refusal(f"{name} must be {' or '.join(map(quoted, choices))}.")

    def over(self, defaults: "FileOptions") -> "FileOptions":
        """These options, with `defaults` for those that are not set."""
        return msgspec.structs.replace(defaults, **msgspec.to_builtins(self))


@dataclass(frozen=True)
class Expected:
    """What the caller knows of a file. It decides between readings that fit equally well."""

    names: Sequence[Sequence[str]] = ()  # of columns that are needed, each with its aliases
    is_lookup: bool = False
    code_page: str | None = None  # the encoding, if the text turns out not to be Unicode
    usual_footer: int = 0  # the `skip_footer` of earlier files, which this one may not need

    @classmethod
    def columns(
        cls, names: Iterable[str], code_page: str | None = None, usual_footer: int = 0
    ) -> Self:
        """Of a file that is read into a lookup."""
        return cls([[name] for name in dict.fromkeys(names)], True, code_page, usual_footer)

    def count_in(self, names: Sequence[str], paths: bool = False) -> int:
        """How many needed columns are among `names`. With `paths`, `a` may hold `a.b`."""
        parents = tuple(f"{visible(name)}." for name in names) if paths else ()
        return sum(
            any(find_name(name, names) or name.startswith(parents) for name in aliases)
            for aliases in self.names
        )

    def is_met_by(self, names: Sequence[str]) -> bool:
        return self.count_in(names) == len(self.names)


class Layout(msgspec.Struct, frozen=True, kw_only=True):
    """How a file is written, as learned from its head.

    Runs store it, so a new field's default must mean what was done before the field existed.
    """

    format: str  # its name in the registry
    names: list[str]  # of a JSON file, only those seen in the head
    compression: str | None = None
    archive: str | None = None  # tar, where that lies inside the compression
    member: str | None = None
    encoding: str | None = None  # None while only ASCII has been seen
    code_page: str | None = None
    has_bom: bool = False
    has_header: bool = True
    skipped: int = 0  # lines above the header
    start: int = 0  # the position of the first record
    lines: int = 0  # before the first record
    end: int | None = None  # the position after the last record, if that is known
    # Lines after the last record. None where the end is too far into a stream to look at.
    skip_footer: int | None = 0
    usual_footer: int = 0
    notes: Notes = {}  # about what lies outside `start` and `end`
    delimiter: str | None = None
    quote: str = '"'
    escape: str = '"'
    comment: str | None = None
    fields_line: str | None = None  # the comment that names a log's columns
    padded: bool = False  # spaces follow each delimiter
    newline: str = "\n"
    header_cells: list[str] = []  # as written, quotes and all; empty where the name is new
    unnamed_cells: int = 0  # at the header's end, which make no columns
    usual_width: int = 0
    most_cells: int | None = None  # in a row, empty ones included
    skips_headers: bool = False  # that come again further down
    has_only_words: bool = False  # so a row of one or two column names can be a record
    bracketed: bool = False  # the JSON records are in an array
    records: list[str] = []  # the keys that lead to that array, if it lies in an object
    is_dictionary: bool = False  # one JSON object, whose members are the rows
    nested_names: list[str] = []  # Parquet columns that a path can lead into
    sheet: str | None = None
    sheets: list[str] = []
    language: str | None = None  # of the names in a MaxMind database
    decimal: str | None = None
    date_order: str | None = None
    given: list[str] = []  # the options that were set, and not guessed

    @property
    def header_width(self) -> int:
        return len(self.names) + self.unnamed_cells

    @property
    def records_path(self) -> str | None:
        return ".".join(self.records) or None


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
            "or “|”, or the word tab or space."
        )
    return delimiter


def _is_comment_mark(mark: str) -> bool:
    is_plain = mark.isascii() and mark.isprintable() and mark[:1] not in ("", " ", '"')
    return is_plain and len(mark) <= _LONGEST_COMMENT_MARK
