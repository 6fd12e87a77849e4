"""Numbers and times that arrive typed, and that ranges can compare without making text of them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.column import NULL, Column
from lookupsite.engine.formats.parquet.cells import column_from, kind_of
from lookupsite.engine.values.dates import HAS_TIME, NO_DATE, Dates
from lookupsite.engine.values.numbers import Numbers

# A number of up to 15 digits is read back from its text exactly. Others must go by way of it.
_MOST_WHOLE, _MOST_REAL, _PLACES = 1e15, 1e9, 1e6
_YEARS = np.array(["1000", "10000"], "datetime64[s]").view(np.int64).tolist()
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(slots=True)
class TypedColumn(Column):
    """Its `values` are made when they are first asked for. A changed copy has no `parsed`."""

    source: pa.Array | None = field(default=None, init=False)
    parsed: Numbers | Dates | None = field(default=None, init=False)

    def __getattr__(self, name: str) -> Any:
        if name != "values":
            raise AttributeError(name)
        self.values = column_from(self.source).cells()
        return self.values

    def cell(self, record: int) -> str:
        if self.source is None:
            return Column.cell(self, record)
        return column_from(self.source.slice(record, 1)).cell(0)


def typed_column(values: pa.Array) -> TypedColumn | None:
    """What `column_from` gives, unless only their text can say how these values are read."""
    if (parsed := _parse(values)) is None:
        return None
    kinds = np.full(len(values), kind_of(values.type), np.uint8)
    if values.null_count:
        kinds[arrays.to_mask(values.is_null())] = NULL
    column = TypedColumn(arrays.blanks(0), kinds, np.arange(len(values)))
    column.source, column.parsed = values, parsed
    del column.values
    return column


def _parse(values: pa.Array) -> Numbers | Dates | None:
    type_, size = values.type, len(values)
    is_time, is_whole = pa.types.is_timestamp(type_), pa.types.is_integer(type_)
    if not size or not (is_time or is_whole or type_ == pa.float64()):
        return None
    given = arrays.to_numpy(values, np.int64 if is_time else str(type_))
    missing = arrays.to_mask(values.is_null()) if values.null_count else None
    given = given if missing is None else np.where(missing, 0, given)
    low, high = given.min().item(), given.max().item()
    if is_time:
        per_second = _PER_SECOND[type_.unit]
        is_infinite = max(-low, high) >= np.iinfo(np.int64).max
        if is_infinite or not _YEARS[0] * per_second <= low <= high < _YEARS[1] * per_second:
            return None
        moments = given // 1000 if type_.unit == "ns" else given * (10**6 // per_second)
        moments = moments if missing is None else np.where(missing, NO_DATE, moments)
        return Dates(moments, moments, np.full(size, HAS_TIME, np.uint8))
    most = _MOST_WHOLE if is_whole else _MOST_REAL
    if not -most < low <= high < most:
        return None
    if not (is_whole or np.array_equal(np.rint(given * _PLACES) / _PLACES, given)):
        return None
    numbers = given if missing is None else np.where(missing, np.nan, given)
    return Numbers(numbers.astype(np.float64, copy=False), np.zeros(size, np.uint8))
