"""Enriched rows, laid out for a page."""

from collections.abc import Iterable
from typing import Any

from ingestion.insight.rows import Rows

_MOST_COLUMNS = 200


def row_table(found: Rows, read: Iterable[str]) -> dict[str, Any]:
    """What rules read and wrote comes first, or in a wide file it would be out of sight."""
    used = [name for name in read if found.names.get(name) is False]
    written = [name for name, is_written in found.names.items() if is_written]
    names = list(dict.fromkeys([*used, *written, *found.names]))[:_MOST_COLUMNS]
    return {
        "head": [(name, found.names[name], name in used) for name in names],
        "rows": [
            (row, [(row.cells.get(n, ""), n in row.written) for n in names]) for row in found.rows
        ],
        "hidden": len(found.names) - len(names),
    }
