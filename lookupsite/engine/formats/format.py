"""What the rest of the program knows about a file format.

Django imports this at start-up. So a format only names its reader and writer, and they are
imported, with Arrow and Numba, when first used.
"""

from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from lookupsite.engine.formats.options import Layout

if TYPE_CHECKING:
    from lookupsite.engine.formats.base import Reader, Writer


@dataclass(frozen=True, kw_only=True)
class Format:
    name: str  # in the API, in commands and in stored runs
    label: str
    extensions: tuple[str, ...]  # a result gets the first
    content_type: str
    reader_class: str  # as "module:Class"
    writer_class: str | None = None  # None if the format is only read
    input_label: str | None = None  # for a file that was read, if `label` does not suit

    is_text: bool = False  # it has an encoding, can be compressed, and has a `TextReader`
    is_typed: bool = True  # a number is stored as a number, not as text
    is_nested: bool = False  # any record can bring new fields
    has_late_names: bool = False  # though flat, it may bring new columns in any block
    has_schema: bool = False  # each column has one type, declared before the first record
    has_header_row: bool = False  # which may lie below a title, or be missing
    has_sheets: bool = False
    loads_whole: bool = False  # so reading cannot start in the middle
    writes_in_pieces: bool = True  # the outputs of chunks can be joined
    has_separators: bool = False  # between records, so the first is written unlike the others
    writes_bom: bool = False
    is_result_choice: bool = True  # if not, only a file that came in it is written in it

    @cached_property
    def reader(self) -> "Reader":
        return cast("Reader", resolve_name(self.reader_class)())

    @cached_property
    def writer(self) -> "type[Writer]":
        assert self.writer_class, f"{self.label} is only read"
        return cast("type[Writer]", resolve_name(self.writer_class))

    def load(self) -> None:
        """Import the reader and the writer now."""
        for path in filter(None, (self.reader_class, self.writer_class)):
            resolve_name(path)

    def extension_for(self, layout: Layout) -> str:
        """Of a result, whose input had that layout."""
        return self.extensions[0]
