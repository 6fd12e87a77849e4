"""`Operator`, which each way of matching subclasses, and helpers that operators share.

Operators work on the distinct values of a batch. `values` are positions among those, and `rows` are
rows of the table. Whatever depends on the table alone is built once, as a stored index.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.documents.document import Document, Match
from lookupsite.engine.matching.buckets import Pairs
from lookupsite.engine.matching.inputs import (
    A_DATE,
    A_NUMBER,
    AN_ADDRESS,
    AN_ADDRESS_OR_INTEGER,
    Input,
)
from lookupsite.engine.tables.table import Index, Table
from lookupsite.engine.values.addresses import written_as_integers
from lookupsite.engine.values.dates import DAY, NO_DATE, to_datetime
from lookupsite.engine.values.numbers import format_number, parse_numbers


class Operator(ABC):
    label: ClassVar[str]
    example: ClassVar[str]
    # With no index: which cells one input might match. It may keep too many, but never too few.
    could_match: ClassVar[Callable[[Text, str], Mask] | None] = None
    has_case: ClassVar[bool] = True  # so that ignore_case changes what matches
    needs: str | None = None  # what an input must be, other than text

    def __init__(self, table: Table, match: Match, document: Document) -> None:
        self.table, self.match, self.document = table, match, document
        self.cells = table.cells[match.column]
        self.index_key: list[object] = [match.op, match.column, match.end_column, match.ignore_case]

    @abstractmethod
    def read(self, given: Input) -> Any:
        """Whatever the other methods need to know about a batch's values."""

    @abstractmethod
    def rank(self, read: Any, values: Array, rows: Array) -> Array:
        """For pairs that match: the lower, the better the row."""

    def draft(self, given: Input) -> str | None:
        """A cell that an input of one value would match, if there can be one."""
        return str(given.trimmed[0].as_py())


class Searcher(Operator):
    """An operator other than exact. In a rule, one finds the candidates and the rest test them."""

    crowding: float  # about how many rows a value finds
    exclusive = False  # only the rows that rank best match at all

    @abstractmethod
    def holds(self, read: Any, values: Array, rows: Array) -> Mask: ...

    @abstractmethod
    def arrange(self, rows: Array, groups: Array | None, alone: bool) -> Index:
        """An index of `rows` for `candidates`. Exact matches have put each row in a group."""

    @abstractmethod
    def candidates(
        self, index: Index, read: Any, values: Array, groups: Array | None
    ) -> Iterator[Pairs]:
        """Every position in `values` with each row of its group that it matches, in batches."""


def need_of(type_: str, cells: Text) -> str | None:
    """What an input must be, to be compared with `cells` of that type."""
    if type_ == "ip":
        return AN_ADDRESS_OR_INTEGER if written_as_integers(cells) else AN_ADDRESS
    return {"number": A_NUMBER, "date": A_DATE, "datetime": A_DATE}.get(type_)


def equal_to(cells: Text, value: str) -> Mask:
    return arrays.to_mask(pc.equal(cells, arrays.texts([value])[0]))


def holding(cells: Text, value: str) -> Mask:
    return arrays.to_mask(pc.match_substring(cells, value))


def spelled_from(cells: Text, value: str) -> Mask:
    """The cells that have no character but the value's, and wildcards."""
    return np.asarray(arrays.lengths(pc.utf8_ltrim(cells, f"{value}*?")) == 0)


def cell_of(given: Input, type_: str, format_: str | None) -> str | None:
    """An input of one value, in the format of a table's column. None if it is of another type."""
    value = str(given.trimmed[0].as_py())
    if type_ == "number":
        return _number(value, given.numbers().values[0], format_ or ".")
    if type_ in ("date", "datetime"):
        return _date(int(given.moments()[0]), type_)
    return value


def _number(value: str, meant: float, mark: str) -> str | None:
    for plain in (format_number(value, "."), format_number(value, ",")):
        if parse_numbers(arrays.texts([plain])).values[0] == meant:
            return plain.replace(".", mark)
    return None


def _date(moment: int, type_: str) -> str | None:
    """In ISO 8601, which a column of either order takes."""
    if moment == NO_DATE:
        return None
    if type_ == "date" or moment % DAY == 0:
        return to_datetime(moment).date().isoformat()
    return f"{to_datetime(moment).isoformat()}Z"
