"""Reading several files as one table, whose columns are joined by name."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, cast

from msgspec.structs import replace

from lookupsite.engine.columns.column import ABSENT, Column, constant
from lookupsite.engine.formats.archives import MARK_BYTES, compression_of, unpacked
from lookupsite.engine.formats.base import needs_bom
from lookupsite.engine.formats.blocks import Block, BlockPosition
from lookupsite.engine.formats.encodings import is_wide
from lookupsite.engine.formats.notes import Notes
from lookupsite.engine.formats.options import Expected, FileOptions, Layout
from lookupsite.engine.formats.reader import inspect_file
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.formats.source import Source
from lookupsite.engine.formats.text import TextReader
from lookupsite.engine.formats.window import TAIL_BYTES
from lookupsite.engine.limits import Limits
from lookupsite.engine.names import loose, quoted
from lookupsite.errors import Refusal

_FETCHED_AT_ONCE = 8
_SAMPLE_BYTES = 12 << 10


class JoinedBlock(Block):
    """A block of one part, with the columns of all. Those that it lacks are absent."""

    def __init__(self, inner: Block, layout: Layout) -> None:
        self.inner, self.layout, self.names = inner, layout, layout.names
        self.lines, self.rejects, self.limits = inner.lines, inner.rejects, inner.limits
        self._own = set(inner.names)

    def column(self, name: str) -> Column:
        return self.inner.column(name) if name in self._own else constant("", self.size, ABSENT)

    def load_fields(self, names: Iterable[str]) -> None:
        self.inner.load_fields(names)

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
    """The layout of each, or None for one that is empty."""
    model: list[_Model] = []

    def inspect(source: Source) -> Layout:
        if model and (alike := model[0].layout_of(source, limits)):
            return alike
        layout = inspect_file(source, options, limits, expected)
        if len(sources) > 1 and not model and _Model.suits(source, layout):
            with source.open() as file:
                model.append(_Model(layout, _start_of(file, layout, limits, layout.start)))
        return layout

    return layouts_of(sources, inspect)


def layouts_of(
    sources: Sequence[Source], inspect: Callable[[Source], Layout]
) -> list[Layout | None]:
    """None for a part that is empty. They cannot all be."""
    if len(sources) == 1:
        return [inspect(sources[0])]

    def layout_of(source: Source) -> Layout | None:
        with naming_part(source.name):
            try:
                return inspect(source)
            except Refusal as refusal:
                if refusal.code != "empty":
                    raise
                return None
            finally:
                source.loaded.clear()  # or every workbook would stay in memory

    layouts = [layout_of(sources[0])]
    if all(source.is_on_disk for source in sources):
        layouts += map(layout_of, sources[1:])
    else:  # most of the time goes in waiting for a bucket
        with ThreadPoolExecutor(_FETCHED_AT_ONCE) as pool:
            layouts += pool.map(layout_of, sources[1:])
    if not any(layouts):
        raise Refusal(f"All {len(sources):,} files are empty: none has a header or rows.", "empty")
    return layouts


@dataclass(frozen=True)
class _Model:
    """A CSV part whose guesses serve for later parts that start with the same header.

    Guessing takes several times as long as enriching a part of a megabyte.
    """

    layout: Layout
    header: bytes

    @staticmethod
    def suits(source: Source, layout: Layout) -> bool:
        is_plain = not (
            layout.skipped or layout.comment or layout.member or is_wide(layout.encoding)
        )
        has_rows = source.size > layout.start + _SAMPLE_BYTES
        is_csv = layout.delimiter and layout.has_header and "skip_footer" not in layout.given
        is_full = layout.most_cells == len(layout.names)  # or a later part may fill one more column
        return bool(
            is_csv and is_plain and is_full and has_rows and "".join(layout.names).isascii()
        )

    def layout_of(self, source: Source, limits: Limits) -> Layout | None:
        """None if the part must be inspected by itself."""
        model, is_packed = self.layout, bool(self.layout.compression)
        if source.size <= _SAMPLE_BYTES:
            return None
        is_whole = source.size <= TAIL_BYTES
        with source.open() as file:
            if compression_of(file.read(MARK_BYTES)) != model.compression:
                return None
            file.seek(0 if is_whole else source.size - _SAMPLE_BYTES)
            tail = b"" if is_packed else file.read()
            head = _start_of(file, model, limits, model.start + _SAMPLE_BYTES)
        if not head.startswith(self.header) or head[model.start :].startswith((b"\n", b"#")):
            return None
        # Any other encoding is found at the first byte that is not ASCII.
        encoding = model.encoding if model.has_bom or "encoding" in model.given else None
        layout = replace(model, encoding=encoding, notes={}, end=None, skip_footer=None)
        if is_packed:  # whose end is looked at when it is reached
            return layout
        reader, notes = cast(TextReader, format_of(layout).reader), cast(Notes, {})
        if reader.footer_size(layout, notes, head, tail, is_whole) or notes:
            return None
        return replace(layout, end=source.size, skip_footer=0)


def _start_of(file: BinaryIO, layout: Layout, limits: Limits, size: int) -> bytes:
    file.seek(0)
    with unpacked(file, layout, limits) as stream:
        return bytes(stream.read(size))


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
