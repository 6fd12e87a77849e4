"""Reading several files as one table, whose columns are joined by name."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from msgspec.structs import replace

from lookupsite.engine.columns.column import ABSENT, Column, constant
from lookupsite.engine.formats.base import needs_bom
from lookupsite.engine.formats.blocks import Block, BlockPosition
from lookupsite.engine.formats.options import Expected, FileOptions, Layout
from lookupsite.engine.formats.reader import inspect_file
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.names import loose, quoted
from lookupsite.errors import Refusal

_FETCHED_AT_ONCE = 8


class JoinedBlock(Block):
    """A block of one part, with the columns of all. Those that it lacks are absent."""

    def __init__(self, inner: Block, layout: Layout) -> None:
        self.inner, self.layout, self.names = inner, layout, layout.names
        self.lines, self.rejects, self.limits = inner.lines, inner.rejects, inner.limits
        self._own = set(inner.names)

    def column(self, name: str) -> Column:
        return self.inner.column(name) if name in self._own else constant("", self.size, ABSENT)

    def position(self) -> BlockPosition | None:
        return self.inner.position()

    def as_read(self) -> Block:
        return self.inner


@contextmanager
def naming_part(name: str) -> Iterator[None]:
    """A refusal says which part it is about. The only file of a run needs no `name`."""
    try:
        yield
    except Refusal as refusal:
        raise in_part(refusal, name) from None


def in_part(refusal: Refusal, name: str) -> Refusal:
    if not name or "part" in refusal.details:
        return refusal
    message = f"In {quoted(name, 200)}: {refusal.message}"
    return Refusal(message, refusal.code, **refusal.details, part=name)


def inspect_parts(
    sources: Sequence[Source], options: FileOptions, limits: Limits, expected: Expected
) -> list[Layout | None]:
    """The layout of each, or None for one that is empty. They cannot all be."""
    if len(sources) == 1:
        return [inspect_file(sources[0], options, limits, expected)]

    def inspect(source: Source) -> Layout | None:
        with naming_part(source.name):
            try:
                return inspect_file(source, options, limits, expected)
            except Refusal as refusal:
                if refusal.code != "empty":
                    raise
                return None

    if all(source.is_on_disk for source in sources):
        layouts = list(map(inspect, sources))
    else:  # most of the time goes in waiting for a bucket
        with ThreadPoolExecutor(_FETCHED_AT_ONCE) as pool:
            layouts = list(pool.map(inspect, sources))
    if not any(layouts):
        raise Refusal(f"All {len(sources):,} files are empty: none has a header or rows.", "empty")
    return layouts


def first_spellings(
    layouts: Sequence[Layout | None], aliases: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    """For each name that only respells a column of an earlier part, that column's name.

    Rules find a field whatever its case, and by its aliases, so those must be one column.
    Two spellings that stand side by side in any part are two columns.
    """
    fields = {loose(alias): loose(field) for field, names in aliases.items() for alias in names}
    spellings: dict[str, dict[str, None]] = {}
    distinct = set()
    for names in _flat_headers(layouts):
        seen = set()
        for name in names:
            if (key := fields.get(loose(name), loose(name))) in seen:
                distinct.add(key)
            seen.add(key)
            spellings.setdefault(key, {})[name] = None
    return {
        other: first
        for key, (first, *others) in spellings.items()
        if key not in distinct
        for other in others
    }


def respelled(layout: Layout, spellings: Mapping[str, str]) -> Layout:
    if format_of(layout).is_nested or spellings.keys().isdisjoint(layout.names):
        return layout
    return replace(
        layout,
        names=[spellings.get(name, name) for name in layout.names],
        nested_names=[spellings.get(name, name) for name in layout.nested_names],
        header_cells=[],
    )


def joined_layout(layouts: Sequence[Layout]) -> Layout:
    """The first, with the columns of all."""
    return replace(
        layouts[0],
        names=joined_names(layouts),
        nested_names=list(dict.fromkeys(name for each in layouts for name in each.nested_names)),
        has_bom=any(needs_bom(each, each.encoding) for each in layouts),
    )


def joined_names(layouts: Sequence[Layout | None]) -> list[str]:
    """In the order first seen. The fields of JSON records are known only once all are read."""
    return list(dict.fromkeys(name for names in _flat_headers(layouts) for name in names))


def _flat_headers(layouts: Sequence[Layout | None]) -> list[tuple[str, ...]]:
    flat = (each for each in layouts if each and not format_of(each).is_nested)
    return list(dict.fromkeys(tuple(each.names) for each in flat))
