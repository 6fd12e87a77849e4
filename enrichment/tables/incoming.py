"""A file's rows and cells as a lookup takes them."""

from collections.abc import Iterator

from lookupsite.tabular.arrays import Text
from lookupsite.tabular.formulas import unguard
from lookupsite.tabular.limits import Limits, LineFault
from lookupsite.tabular.options import Layout
from lookupsite.tabular.reading import Rows, read_rows
from lookupsite.tabular.source import Cursor, Source
from lookupsite.tabular.values.text import trim


def whole_rows(
    source: Source, layout: Layout, limits: Limits, cursor: Cursor | None = None
) -> Iterator[Rows]:
    """A lookup cannot set a bad row aside, as a run does."""
    for rows in read_rows(source, layout, limits, cursor):
        if rows.rejects:
            raise LineFault(rows.rejects[0].line, rows.rejects[0].reason)
        yield rows


def cleaned(cells: Text) -> Text:
    """A file's cells as a lookup keeps them."""
    return unguard(trim(cells))
