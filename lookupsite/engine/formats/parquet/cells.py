"""Typed Arrow arrays as columns of text. A list, a struct or a map becomes JSON."""

import base64
import struct
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays, column
from lookupsite.engine.columns.arrays import Text
from lookupsite.engine.columns.column import Column, encode_repeats
from lookupsite.engine.formats.grids import grid_of
from lookupsite.engine.formats.json.rows import for_grid, json_objects
from lookupsite.engine.formats.json.tokens import write_tokens
from lookupsite.engine.formats.parquet.decimals import format_decimals
from lookupsite.engine.kernels.jit import Bytes, Ints, OutBytes, OutInts, kernel
from lookupsite.engine.values.text import rewrite

_NOT_FINITE = arrays.texts(["nan", "inf", "-inf", "infinity", "-infinity"])
_YEARS = np.datetime64("0001-01-01"), np.datetime64("10000-01-01")
_NOTHING, _COMMA, _COLON = arrays.texts(["", ",", ":"])
_TRIAL_CELLS = 1024
_TEXTS = pa.string(), pa.large_string()
_INTERVAL = pa.opaque(pa.binary(12), "interval", "parquet")


def with_intervals(type_: pa.DataType, leaves: Iterator[bool]) -> pa.DataType:
    """Arrow reads an INTERVAL as plain bytes. `leaves` says which stored columns are such."""
    inner = [type_.field(n) for n in range(type_.num_fields)]
    inner = [each.with_type(with_intervals(each.type, leaves)) for each in inner]
    if not inner:
        return _INTERVAL if next(leaves) and type_ == _INTERVAL.storage_type else type_
    if pa.types.is_map(type_):
        return pa.map_(*inner[0].type)
    if pa.types.is_struct(type_):
        return pa.struct(inner)
    return pa.list_(inner[0]) if pa.types.is_list(type_) else type_


def column_from(values: pa.Array, finds_repeats: bool = True) -> Column:
    """A value that repeats is formatted once, where that saves time or if it `finds_repeats`."""
    if not pa.types.is_dictionary(values.type):
        if not _is_worth_encoding(values, finds_repeats):
            return _formatted(values, encode_repeats if finds_repeats else column.column_of)
        values = values.dictionary_encode()
    distinct, indices = values.dictionary, values.indices.cast(pa.int32())
    codes, is_used = arrays.empty(len(values), np.int32), np.zeros(len(distinct) + 1, np.uint8)
    valid = arrays.to_mask(indices.is_valid()) if indices.null_count else np.zeros(0, bool)
    _note_codes(arrays.to_numpy(indices, np.int32), valid.view(np.uint8), codes, is_used)
    if indices.null_count:
        distinct = pa.concat_arrays([distinct, pa.nulls(1, distinct.type)])
    # A dictionary can hold more than these records have, and that must not sway any guess.
    if len(used := is_used.nonzero()[0]) < len(distinct):
        distinct = distinct.take(arrays.to_arrow(used))
        codes = (is_used.cumsum(dtype=np.int32) - 1).take(codes)
    read = _formatted(distinct, column.column_of)
    return Column(read.values, read.kinds, codes)


def struct_field(values: pa.Array, path: str) -> Column | None:
    """Text, a number or a boolean inside structs, as their JSON would give it. Else None."""
    parent = values
    for name in path.split("."):
        if not pa.types.is_struct(values.type) or any("." in each.name for each in values.type):
            return None
        if (at := values.type.get_field_index(name)) < 0 or name != name.lstrip() or not name:
            return None
        parent, values = values, values.flatten()[at]
    if values.type not in _TEXTS and kind_of(values.type) not in (column.NUMBER, column.BOOLEAN):
        return None
    read = column_from(values)
    if not parent.null_count:
        return read
    codes = np.where(arrays.to_mask(parent.is_null()), len(read.values), read.codes)
    return column.pool([read, column.NOTHING], codes)


def _is_worth_encoding(values: pa.Array, finds_repeats: bool) -> bool:
    kind = kind_of(values.type)
    is_slow = kind in (column.DATE, column.DATETIME) or values.type in (pa.float32(), pa.float64())
    is_wanted = finds_repeats and kind == column.NUMBER and not pa.types.is_float16(values.type)
    if len(values) < _TRIAL_CELLS or not (is_slow or is_wanted):
        return False
    return bool(len(values[:_TRIAL_CELLS].unique()) < 0.8 * _TRIAL_CELLS)


def _formatted(values: pa.Array, encode: Callable[[Text, int], Column]) -> Column:
    """With `column_of`, each record has the value at its own position."""
    kind = kind_of(values.type)
    cells = _format(values, kind)
    if cells.null_count:
        is_blank = not arrays.lengths(cells)[arrays.to_mask(cells.is_null())].any()
        cells = arrays.text_of(*arrays.parts(cells)) if is_blank else pc.coalesce(cells, _NOTHING)
    if pa.types.is_floating(values.type):
        cells = _in_full(cells, values)
    read = encode(cells, kind)
    if pa.types.is_floating(values.type) or kind in (column.DATE, column.DATETIME):
        read.kinds[arrays.to_mask(pc.is_in(read.values, _NOT_FINITE))] = column.TEXT
    if not values.null_count:
        return read
    is_null = arrays.to_mask(values.is_null())
    if read.values is cells:
        np.putmask(read.kinds, is_null, column.NULL)
        return read
    if kind in (column.LIST, column.OBJECT):  # the blank that stood in for a null is not JSON
        read.kinds[arrays.lengths(read.values) == 0] = column.NULL
    codes = np.where(is_null, len(read.values), read.codes)
    return column.pool([read, column.constant("", 1, column.NULL)], codes)


def kind_of(type_: pa.DataType) -> int:
    is_ = pa.types
    kinds = {
        column.NUMBER: is_.is_integer(type_) or is_.is_floating(type_) or is_.is_decimal(type_),
        column.BOOLEAN: is_.is_boolean(type_),
        column.DATE: is_.is_date(type_),
        column.DATETIME: is_.is_timestamp(type_),
        column.OBJECT: is_.is_struct(type_) or is_.is_map(type_),
        column.LIST: is_.is_nested(type_),
    }
    return next((kind for kind, holds in kinds.items() if holds), column.TEXT)


def _format(values: pa.Array, kind: int) -> Text:
    """Null or empty where the value is null."""
    if kind in (column.DATE, column.DATETIME):
        return _format_times(values)
    if kind in (column.LIST, column.OBJECT):
        nested = _format_nested(values)
        nulls = pa.nulls(len(values), arrays.TEXT)
        return pc.if_else(values.is_valid(), nested, nulls) if values.null_count else nested
    if pa.types.is_decimal(values.type):
        return format_decimals(values)
    if values.type == _INTERVAL:
        return arrays.texts(map(_format_interval, values.storage.to_pylist()))
    if isinstance(values.type, pa.BaseExtensionType) and values.type != pa.uuid():
        return _format(values.storage, kind_of(values.storage.type))
    if values.type != pa.uuid():
        try:
            return values.cast(arrays.TEXT)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass  # bytes that are not text
    return arrays.texts(map(_format_value, values.to_pylist()))


def _format_times(values: pa.Array) -> Text:
    if pa.types.is_date(values.type):
        unit, zone, width = "D" if values.type == pa.date32() else "ms", "", values.type.bit_width
        formatted = values.cast(arrays.TEXT)
    else:
        unit, zone, width = values.type.unit, "Z" if values.type.tz else "", 64
        formatted = values.cast(pa.timestamp(unit)).cast(arrays.TEXT)
        formatted = pc.replace_substring_regex(
            formatted, r" (.{8})(?:\.0+|(\.\d+))?$", rf"T\1\2{zone}"
        )
    # Arrow formats only nearer years. DuckDB and PostgreSQL store infinity as the largest number.
    counts, most = arrays.to_numpy(values, f"int{width}"), 2 ** (width - 1) - 1
    moments = counts.astype(np.int64).view(f"datetime64[{unit}]")
    is_far = (counts >= most) | (counts <= -most)
    if unit != "ns":
        is_far |= (moments < _YEARS[0]) | (moments >= _YEARS[1])
    if not len(far := (is_far & arrays.to_mask(values.is_valid())).nonzero()[0]):
        return formatted
    words = (
        "-" * (count < 0) + "infinity" if abs(count) >= most else f"{moment}{zone}"
        for count, moment in zip(counts[far].tolist(), moments[far], strict=True)
    )
    return arrays.replace(pc.coalesce(formatted, _NOTHING), far, arrays.texts(words))


def _format_nested(values: pa.Array) -> Text:
    if pa.types.is_struct(values.type):
        inner = (column_from(each, finds_repeats=False) for each in values.flatten())
        grid = grid_of(list(map(for_grid, inner)), len(values))
        return arrays.concat(list(json_objects([each.name for each in values.type], grid)))
    if is_map := pa.types.is_map(values.type):
        values = values.view(pa.list_(values.type.field(0)))
    counts = arrays.to_numpy(
        pc.fill_null(pc.list_value_length(values).cast(pa.int64()), 0), np.int64
    )
    if is_map:
        keys, inner = values.flatten().flatten()
        elements = pc.binary_join_element_wise(
            _tokens(column_from(keys).cells()), _tokens(inner), _COLON
        )
    else:
        elements = _tokens(values.flatten())
    lists = pa.LargeListArray.from_arrays(arrays.to_arrow(np.append(0, counts.cumsum())), elements)
    opening, closing = arrays.texts("{}" if is_map else "[]")
    return pc.binary_join_element_wise(opening, pc.binary_join(lists, _COMMA), closing, _NOTHING)


def _tokens(values: pa.Array) -> Text:
    tokens = write_tokens(read := column_from(values, finds_repeats=False))
    return (
        tokens
        if np.array_equal(read.codes, np.arange(len(tokens)))
        else arrays.take(tokens, read.codes)
    )


def _in_full(cells: Text, floats: pa.Array) -> Text:
    """pandas stores ids as floats if one is missing, and Arrow gives long ones an exponent."""
    sizes = np.abs(arrays.to_numpy(floats.cast(pa.float64()), np.float64))
    is_long = (sizes >= 1e10) & (sizes < 1e21) & (arrays.lengths(cells) > 0)
    return rewrite(cells, is_long.nonzero()[0], lambda cell: f"{Decimal(cell):f}")


def _format_interval(value: bytes | None) -> str:
    """As in ISO 8601: `P1M3DT0.5S`."""
    if value is None:
        return ""
    months, days, milliseconds = struct.unpack("<3I", value)
    date = f"{months}M" * bool(months) + f"{days}D" * bool(days)
    return f"P{date}" + f"T{Decimal(milliseconds) / 1000}S" * bool(milliseconds or not date)


def _format_value(value: Any) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return "" if value is None else str(value)


@kernel
def _note_codes(indices: Ints, valid: Bytes, codes: OutInts, is_used: OutBytes) -> None:
    """A null gets the last code. `valid` is empty if there are none."""
    null = np.uint32(len(is_used) - 1)
    for i in range(len(codes)):
        code = min(np.uint32(indices[i]), null) if not len(valid) or valid[i] else null
        codes[i], is_used[code] = code, 1
