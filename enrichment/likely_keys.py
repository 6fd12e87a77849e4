"""Which columns tell the first rows of a file apart."""

from collections.abc import Collection, Mapping, Sequence

from lookupsite.tabular.names import find_name

Columns = Mapping[str, Sequence[str]]


def likely_key(columns: Columns) -> list[str]:
    """One column that is never empty or repeated, else the first with one that completes it."""
    names = list(columns)
    if unique := [name for name in names if is_unique(columns[name])]:
        # Beside a code, an id is the table's own row number, which no record holds.
        code = find_name("code", unique) if unique[0].lower() == "id" else None
        return [code or unique[0]]
    rows = set(zip(*columns.values(), strict=True))
    if len({row[0] for row in rows}) < len(rows):
        for place, name in enumerate(names):
            if len({(row[0], row[place]) for row in rows}) == len(rows):
                return [names[0], name]
    return names[:1]


def is_unique(cells: Sequence[str]) -> bool:
    return len({*cells} - {""}) == len(cells)


def first_clash(
    columns: Columns, key: Sequence[str], empty_values: Collection[str]
) -> tuple[int, int] | None:
    """The first two rows that share a key and differ. A wholly empty key never clashes."""
    rows = list(zip(*columns.values(), strict=True))
    firsts: dict[tuple[str, ...], int] = {}
    for row, cells in enumerate(zip(*(columns[name] for name in key), strict=True)):
        first = firsts.setdefault(cells, row)
        if rows[first] != rows[row] and {*cells} - {"", *empty_values}:
            return first, row
    return None
