"""Making a lookup with no file: from rows that were typed, pasted or sent as JSON."""

import io
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from enrichment.models import Lookup
from enrichment.services.columns import check_column_names
from enrichment.services.edits import MOST_CHANGES, checked_cells
from enrichment.services.rows import column_in
from enrichment.services.versions import create_lookup
from lookupsite.common.limits import lookup_limits
from lookupsite.engine.formats.options import NONE, FileOptions
from lookupsite.engine.formats.reader import inspect_file
from lookupsite.engine.formats.source import Source
from lookupsite.engine.tables.build import from_rows
from lookupsite.engine.tables.columns import check_type_names
from lookupsite.engine.tables.rows import cleaned, whole_rows
from lookupsite.engine.tables.specs import Cells, Changeset, ImportSpec
from lookupsite.errors import Refusal
from lookupsite.jobs.worker import in_process


def create_typed_lookup(
    name: str, columns: Sequence[str], rows: Sequence[Cells], spec: ImportSpec, **details: Any
) -> Lookup:
    """`details` are those of `create_lookup`. It is built at once, or else refused."""
    if not (columns := [column.strip() for column in columns]):
        raise Refusal("A lookup needs a column. Name at least one.")
    if len(rows) > MOST_CHANGES:
        raise Refusal(f"Up to {MOST_CHANGES:,} rows can be sent this way. Upload a file.", "limit")
    check_column_names(columns, columns)
    check_type_names(spec.types)
    added = [checked_cells(row, columns) for row in rows]
    spec = replace(
        spec,
        key=list(dict.fromkeys(column_in(each, columns) for each in spec.key)),
        types={column_in(each, columns): type_ for each, type_ in spec.types.items()},
        changes=Changeset(add_columns=columns, add=[row for row in added if any(row.values())]),
    )
    if spec.key:
        from_rows(spec)
    with in_process():
        lookup = create_lookup(name, None, spec, **details)
    lookup.refresh_from_db()
    return lookup


def read_pasted(text: str) -> tuple[list[str], list[Cells]]:
    """The names in the first line, and the rows. Spreadsheets put tabs between copied cells."""
    data, limits = text.lstrip("\r\n").encode(), lookup_limits()
    source = Source("pasted.txt", len(data), lambda: io.BytesIO(data))
    first_line = data.partition(b"\n")[0]
    delimiter = next((each for each in "\t;," if each.encode() in first_line), "\t")
    options = FileOptions(
        encoding="utf-8", delimiter=delimiter, comment=NONE, header=True, skip_rows=0, skip_footer=0
    )
    layout = inspect_file(source, options, limits)
    rows: list[Cells] = []
    for batch in whole_rows(source, layout, limits):
        cells = [cleaned(column).to_pylist() for column in batch.cells.values()]
        rows += (dict(zip(batch.cells, row, strict=True)) for row in zip(*cells, strict=True))
        if len(rows) > MOST_CHANGES:
            break  # they are too many, and are refused
    return layout.names, rows
