"""The writer of each format."""

from collections.abc import Iterable

from lookupsite.engine.formats.parquet.writer import ParquetWriter, whole_footer
from lookupsite.engine.formats.workbook.writer import WorkbookWriter
from lookupsite.engine.formats.writers import CsvWriter, JsonLinesWriter, JsonWriter, Writer

_WRITERS: dict[str, type[Writer]] = {
    "csv": CsvWriter,
    "jsonl": JsonLinesWriter,
    "json": JsonWriter,
    "xlsx": WorkbookWriter,
    "parquet": ParquetWriter,
}


def writer_for(format_: str) -> type[Writer]:
    return _WRITERS[format_]


def file_ending(format_: str, pieces: Iterable[tuple[int, bytes]]) -> bytes:
    """What follows the pieces, from each one's size and what its writer finished with."""
    return whole_footer(pieces) if format_ == "parquet" else b""
