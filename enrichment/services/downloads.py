"""A version's table in each format that it can be downloaded in."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

from enrichment.models import LookupVersion
from enrichment.services.storage import table_of
from lookupsite.engine.downloads import table_file
from lookupsite.engine.formats.registry import RESULT_FORMATS
from lookupsite.engine.tables.table import Table
from lookupsite.engine.tables.transfer import table_stream

# By extension: the content type, and what writes a table, raw or not.
TABLE_FORMATS: dict[str, tuple[str, Callable[[Table, bool], Iterator[bytes]]]] = {
    name: (
        each.content_type + "; charset=utf-8" * each.is_text,
        partial(lambda name, table, raw: table_file(table, name, raw), name),
    )
    for name, each in RESULT_FORMATS.items()
} | {"arrow": ("application/vnd.apache.arrow.stream", lambda table, raw: table_stream(table))}


def table_pieces(version: LookupVersion, extension: str, raw: bool = False) -> Iterator[bytes]:
    """The first piece is made now, so that a refusal comes before any of the file has gone."""
    pieces = TABLE_FORMATS[extension][1](table_of(version), raw)
    return chain(list(islice(pieces, 1)), pieces)
