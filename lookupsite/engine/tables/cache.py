"""Keeping open tables, and what is made from them, for as long as their files can be trusted."""

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from lookupsite.engine.tables.table import Table

Value = TypeVar("Value")
_IDLE_SECONDS = 10


@dataclass
class _Entry(Generic[Value]):
    value: Value
    tables: Sequence[Table]
    used_at: float


class TableCache(Generic[Value]):
    """Like `lru_cache`, for a function whose results read mapped files.

    A result is made again if one of its files has changed. One whose table has left the disk is let
    go once it is idle, because a mapping keeps the file's space in use.
    """

    def __init__(
        self, make: Callable[..., Value], tables_in: Callable[[Value], Sequence[Table]], size: int
    ) -> None:
        self._make, self._tables_in, self._size = make, tables_in, size
        self._entries: dict[Hashable, _Entry[Value]] = {}

    def __call__(self, *arguments: Hashable) -> Value:
        entry = self._entries.get(arguments)
        if entry is None or not all(table.is_intact for table in entry.tables):
            self._entries.pop(arguments, None)
            self._make_room()
            value = self._make(*arguments)
            entry = self._entries[arguments] = _Entry(value, self._tables_in(value), 0)
        entry.used_at = time.monotonic()
        return entry.value

    def cache_clear(self) -> None:
        self._entries.clear()

    def _make_room(self) -> None:
        newest_first = sorted(self._entries.copy().items(), key=lambda pair: -pair[1].used_at)
        for place, (key, entry) in enumerate(newest_first, 1):
            is_idle = entry.used_at < time.monotonic() - _IDLE_SECONDS
            if place >= self._size or (is_idle and not all(t.is_on_disk for t in entry.tables)):
                self._entries.pop(key, None)
