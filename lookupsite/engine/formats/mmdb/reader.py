"""Reading a MaxMind database: `network`, and a column for each dotted path in its records."""

import re
import tempfile
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager
from typing import Any

import maxminddb
import msgspec
import numpy as np
from msgspec.structs import replace

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.column import column_of
from lookupsite.engine.formats.archives import compression_of, is_tar, unpacked
from lookupsite.engine.formats.base import Reader
from lookupsite.engine.formats.blocks import Block, ColumnBlock, check_cells
from lookupsite.engine.formats.json.block import JsonBlock
from lookupsite.engine.formats.json.objects import Objects
from lookupsite.engine.formats.mmdb.tree import Networks, Tree
from lookupsite.engine.formats.options import Expected, FileOptions, Layout
from lookupsite.engine.formats.source import Cursor, Source
from lookupsite.engine.limits import Limits, refusing_damage
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

NETWORK, ENGLISH = "network", "en"
BLOCK_ROWS = 1 << 14
_MARKER, _METADATA_BYTES = b"\xab\xcd\xefMaxMind.com", 128 << 10
_FIRST_NODE = re.compile(rb"\0\0\0?\x01")  # as a rule, it points at the second
_KEPT_BYTES = 256 << 20  # of decoded records
_BLOCK_BYTES = 256 << 20
_DAMAGE = (maxminddb.InvalidDatabaseError, ValueError, TypeError, RecursionError, SystemError)


class MmdbReader(Reader):
    def detect(self, source: Source, start: bytes) -> bool:
        """Its only mark is near its end, which is not fetched for a file that starts as text."""
        if b"\0" not in start or compression_of(start) or is_tar(start):
            return False
        with source.open() as file:
            file.seek(max(source.size - _METADATA_BYTES, 0))
            return _MARKER in file.read() or bool(_FIRST_NODE.match(start))

    def detect_packed(self, source: Source, layout: Layout, limits: Limits) -> bool:
        if ".mmdb" in (layout.member or source.name).lower()[-10:]:
            return True
        with source.open() as file, unpacked(file, layout, limits) as stream:
            return bool(_FIRST_NODE.match(stream.read(4)))

    def inspect(
        self,
        source: Source,
        layout: Layout,
        options: FileOptions,
        limits: Limits,
        expected: Expected,
    ) -> Layout:
        if not expected.is_lookup:
            raise Refusal(
                "A MaxMind database can only be a lookup. Import it as one, with the key network.",
                "unreadable",
            )
        with _refusing_damage():
            database = _database(source, layout, limits)
            language = _language(options.language, database.languages)
        layout = replace(layout, language=language, has_header=True, names=[NETWORK])
        names = next((each.names for each in self.read(source, layout, limits, Cursor(0), 0)), [])
        if options.language:
            _check_language(language, database.languages, names)
        # Next week's database may have no place with a third subdivision. That column then stays.
        shapes = {_without_positions(name) for name in names}
        rare = [each[0] for each in expected.names if _without_positions(each[0]) in shapes]
        return replace(layout, names=list(dict.fromkeys([NETWORK, *names, *rare])))

    def read(
        self, source: Source, layout: Layout, limits: Limits, cursor: Cursor, ahead: int
    ) -> Generator[Block, None, None]:
        with _refusing_damage():
            database = _database(source, layout, limits)
            records = _Records(database.reader, layout.language or ENGLISH, limits)
            names = dict.fromkeys(layout.names)
            for networks in database.tree.networks(BLOCK_ROWS):
                distinct, codes = records.of(networks)
                names |= dict.fromkeys(distinct.names)
                limits.check_columns(len(names))
                cells = map("{}/{}".format, networks.addresses, networks.prefixes)
                columns = {name: distinct.column(name).at(codes) for name in names}
                columns[NETWORK] = column_of(arrays.texts(cells))
                lines = np.arange(len(codes)) + (cursor.lines + 1)
                for column in columns.values():
                    check_cells(column, lines, limits)
                cursor.lines, cursor.progress = int(lines[-1]), networks.progress
                yield ColumnBlock(columns, lines)


class _Database:
    """An unpacked copy, mapped into memory. Its file is gone once nothing uses it."""

    def __init__(self, source: Source, layout: Layout, limits: Limits) -> None:
        with tempfile.NamedTemporaryFile(suffix=".mmdb") as copy:
            with source.open() as file, unpacked(file, layout, limits) as stream:
                while piece := stream.read(1 << 20):
                    copy.write(piece)
                    limits.check_file(copy.tell())
            copy.flush()
            try:
                self.reader = maxminddb.open_database(copy.name)
            except maxminddb.InvalidDatabaseError:  # its message names the copy
                raise ValueError("its description, at the end, cannot be read") from None
            data = np.asarray(np.memmap(copy.name, np.uint8, "r"))
        about = self.reader.metadata()
        self.languages: list[str] = about.languages
        self.tree = Tree(data, about.node_count, about.record_size, about.ip_version)


class _Records:
    """Each record as a flat JSON object. Decoding is the slow part, so it is done once."""

    def __init__(self, reader: maxminddb.Reader, language: str, limits: Limits) -> None:
        self._reader, self._language, self._limits = reader, language, limits
        self._kept: dict[int, str] = {}
        self._kept_bytes = 0

    def of(self, networks: Networks) -> tuple[JsonBlock, arrays.Array]:
        """The distinct records, and each network's position among them."""
        if self._kept_bytes > _KEPT_BYTES:
            self._kept, self._kept_bytes = {}, 0
        numbers, first, codes = np.unique(networks.records, return_index=True, return_inverse=True)
        for number, row in zip(numbers.tolist(), first.tolist(), strict=True):
            if number not in self._kept:
                self._kept[number] = text = self._decode(networks.addresses[row])
                self._kept_bytes += len(text) + 150
                if self._kept_bytes > _KEPT_BYTES + _BLOCK_BYTES:
                    raise Refusal("The database's records are too large for a table.", "limit")
        texts = arrays.texts(map(self._kept.__getitem__, numbers.tolist()))
        return JsonBlock(Objects.of(texts), first), codes.astype(np.int32)

    def _decode(self, address: str) -> str:
        record = self._reader.get(address)
        cells = dict(self._cells(record if isinstance(record, dict) else {"value": record}, ""))
        self._limits.check_columns(len(cells))
        if NETWORK in cells:
            cells[f"{NETWORK}_2"] = cells.pop(NETWORK)
        return msgspec.json.encode(cells).decode()

    def _cells(self, inner: Any, path: str) -> Iterator[tuple[str, Any]]:
        for key, value in inner.items() if isinstance(inner, dict) else enumerate(inner):
            if key == "names" and isinstance(value, dict):
                if self._language in value:
                    yield f"{path}names.{self._language}", value[self._language]
            elif isinstance(value, dict | list):
                yield from self._cells(value, f"{path}{key}.")
            else:
                yield f"{path}{key}", value.hex() if isinstance(value, bytes | bytearray) else value


def _database(source: Source, layout: Layout, limits: Limits) -> _Database:
    if (key := f"mmdb {layout.member}") not in source.loaded:
        source.loaded[key] = _Database(source, layout, limits)
    database: _Database = source.loaded[key]
    return database


def _language(wanted: str | None, offered: list[str]) -> str:
    wanted = wanted or ENGLISH
    return next((each for each in offered if each.lower() == wanted.lower()), wanted)


def _check_language(language: str, offered: list[str], columns: list[str]) -> None:
    """Records may have more languages than the database lists, as in MaxMind's own samples."""
    is_found = any(name.endswith(f"names.{language}") for name in columns)
    if offered and language not in offered and not is_found:
        problem = f"The database has no names in the language {quoted(language)}."
        raise Refusal(f"{problem} Set language to one of {', '.join(offered[:30])}.", "language")


def _without_positions(name: str) -> str:
    return re.sub(r"\.\d+(?=\.|$)", ".0", name)


def _refusing_damage() -> AbstractContextManager[None]:
    return refusing_damage("MaxMind database", _DAMAGE)
