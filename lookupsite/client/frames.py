"""The kinds of data frame that the API takes. Each is read as Arrow, and given back as itself."""

import sys
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_scalar

from lookupsite import engine

# So that a column's type does not depend on whether some row found no match.
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


class Adapter(ABC):
    def __init__(self, frame: Any) -> None:
        self.frame = frame

    @abstractmethod
    def for_engine(self) -> "engine.Frame": ...

    @abstractmethod
    def changed(self, changes: "engine.FrameChanges") -> Any:
        """A new frame. Columns that no rule wrote are never converted."""

    @abstractmethod
    def to_arrow(self) -> pa.Table:
        """All of it, to be published."""


class ArrowAdapter(Adapter):
    def for_engine(self) -> "engine.Frame":
        table = self.to_arrow()
        nested = [n for n, type_ in enumerate(table.schema.types) if pa.types.is_nested(type_)]
        return engine.Frame(table.column_names, table.num_rows, table.column, nested)

    def changed(self, changes: "engine.FrameChanges") -> Any:
        table = self.to_arrow()
        if changes.rows is not None:
            columns = [_take(column, changes.rows) for column in table.columns]
            table = pa.Table.from_arrays(columns, schema=table.schema)
        for position, values in changes.replaced.items():
            table = table.set_column(position, table.field(position).name, values)
        for name, values in changes.added.items():
            table = table.append_column(name, values)
        table = table.select([n for n in range(table.num_columns) if n not in changes.removed])
        if changes.replaced or changes.removed or changes.rows is not None:
            # What pandas noted about types and the index is no longer true.
            kept = {k: v for k, v in (table.schema.metadata or {}).items() if k != b"pandas"}
            table = table.replace_schema_metadata(kept)
        if isinstance(self.frame, pa.RecordBatch):
            columns = [column.combine_chunks() for column in table.columns]
            return pa.RecordBatch.from_arrays(columns, schema=table.schema)
        return table

    def to_arrow(self) -> pa.Table:
        return pa.table(self.frame) if isinstance(self.frame, pa.RecordBatch) else self.frame


class PolarsAdapter(Adapter):
    def for_engine(self) -> "engine.Frame":
        frame = self.frame
        nested = [n for n, dtype in enumerate(frame.dtypes) if dtype.is_nested()]
        return engine.Frame(frame.columns, frame.height, self._column, nested)

    def changed(self, changes: "engine.FrameChanges") -> Any:
        polars, names = sys.modules["polars"], self.frame.columns
        frame = self.frame if changes.rows is None else self.frame[changes.rows]
        written = {names[n]: values for n, values in changes.replaced.items()} | changes.added
        series = [polars.Series(name, values) for name, values in written.items()]
        return frame.with_columns(series).drop([names[n] for n in changes.removed])

    def to_arrow(self) -> pa.Table:
        return self.frame.to_arrow()

    def _column(self, position: int) -> pa.ChunkedArray:
        return pa.chunked_array([self.frame.to_series(position).to_arrow()])


class PandasAdapter(Adapter):
    def __init__(self, frame: pd.DataFrame) -> None:
        if frame.columns.nlevels > 1:
            raise TypeError("The frame's columns have several levels. Give each a single name.")
        super().__init__(frame)

    def for_engine(self) -> "engine.Frame":
        frame = self.frame
        nested = [n for n in range(frame.shape[1]) if _is_nested(frame.iloc[:, n])]
        names = list(map(str, frame.columns))
        return engine.Frame(names, len(frame), lambda n: _from_pandas(frame.iloc[:, n]), nested)

    def changed(self, changes: "engine.FrameChanges") -> Any:
        rows = changes.rows
        frame = self.frame.copy(deep=False) if rows is None else self.frame.take(rows)
        for position, values in changes.replaced.items():
            frame.isetitem(position, _series(values, "", frame.index).array)
        # All at once, since pandas warns of a frame that has had many columns inserted.
        added = [_series(values, name, frame.index) for name, values in changes.added.items()]
        if added:
            frame = pd.concat([frame, *added], axis=1).__finalize__(frame)
            frame.columns.name = self.frame.columns.name
        if changes.removed:
            frame = frame.iloc[:, [n for n in range(frame.shape[1]) if n not in changes.removed]]
        return frame

    def to_arrow(self) -> pa.Table:
        """An index that has a name holds data, as after `set_index` or `groupby`."""
        frame = self.frame
        if named := [n for n in frame.index.names if n is not None and n not in frame.columns]:
            frame = frame.reset_index(named)
        columns = [_as_days(_from_pandas(frame.iloc[:, n])) for n in range(frame.shape[1])]
        return pa.table(columns, names=list(map(str, frame.columns)))


def adapter_for(frame: object) -> Adapter:
    if isinstance(frame, pd.DataFrame):
        return PandasAdapter(frame)
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return ArrowAdapter(frame)
    # Whoever has a Polars frame has imported Polars, which is no dependency of ours.
    if (polars := sys.modules.get("polars")) and isinstance(frame, polars.DataFrame):
        return PolarsAdapter(frame)
    fix = " Call its collect() first." * hasattr(frame, "collect")
    raise TypeError(
        "A pandas or Polars DataFrame, or an Arrow Table, is needed, and this is a "
        f"{type(frame).__name__}.{fix}"
    )


def to_pandas(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=_NULLABLE.get, date_as_object=False)


def _series(values: pa.ChunkedArray, name: str, index: pd.Index) -> pd.Series:
    """By way of a table, since a lone column of text would go through Python objects."""
    if values.type == pa.float64() and len(values):
        numbers = np.frombuffer(values.chunk(0).buffers()[1], np.float64, len(values))
        return pd.Series(numbers, index, name=name, copy=False)
    series = to_pandas(pa.table({name: values}))[name]
    series.index = index
    return series


def _from_pandas(series: pd.Series) -> pa.ChunkedArray:
    try:
        values = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # objects of several types, as Excel gives them
        values = None
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):  # `pd.cut` gives categories of intervals
        dtype = dtype.categories.dtype
    if values is None or isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        texts = series.astype(object).map(_as_text, na_action="ignore")
        values = pa.array(texts.astype(object), pa.large_string(), from_pandas=True)
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])


def _as_text(value: object) -> str:
    """As Arrow would write the value in a column of its own type."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _is_nested(series: pd.Series) -> bool:
    if isinstance(series.dtype, pd.ArrowDtype):
        return bool(pa.types.is_nested(series.dtype.pyarrow_dtype))
    if series.dtype != object:
        return False
    filled = (cell for cell in series.to_numpy() if not (is_scalar(cell) and pd.isna(cell)))
    return not is_scalar(next(filled, None))


def _as_days(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """pandas holds a date as its midnight."""
    if pa.types.is_timestamp(values.type) and not values.type.tz:
        days = values.cast(pa.date32(), safe=False)
        if pc.all(pc.equal(days.cast(values.type), values), min_count=0).as_py():
            return days
    return values


def _take(column: pa.ChunkedArray, rows: Any) -> pa.ChunkedArray:
    """Arrow cannot take rows of a `string_view`."""
    return column.cast(engine.without_views(column.type)).take(rows).cast(column.type)
