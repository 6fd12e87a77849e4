"""Columns as typed Arrow arrays."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays, column
from lookupsite.engine.columns.column import Column
from lookupsite.engine.formats.blocks import ColumnShape
from lookupsite.engine.formats.parquet.cells import kind_of
from lookupsite.engine.values.dates import DAY, NO_DATE, parse_dates
from lookupsite.engine.values.decimals import read_amounts
from lookupsite.engine.values.long_integers import has_more_digits
from lookupsite.engine.values.numbers import (
    EXACT,
    FRACTION,
    HUGE,
    LONG,
    REAL,
    WHOLE,
    format_numbers,
    number_widths,
    parse_numbers,
    rounds_as_float,
)
from lookupsite.engine.values.types import parse_booleans

_FLOAT_DIGITS, _DIGITS_128, _DIGITS_256 = 15, 38, 76
_LEAST_DECIMAL = pa.decimal128(_DIGITS_128, 18)  # for numbers that a float would round
_BELOW_MICROSECONDS = r":\d\d[.,]\d{6}0*[1-9]"


def arrow_type(shape: ColumnShape, before: pa.DataType | None) -> pa.DataType:
    """The type that holds all of a column's values: text, if they are of several kinds."""
    kinds, width = set(shape.kinds), shape.width
    if before is not None and not pa.types.is_null(before) and not shape.is_declared:
        kinds.add(kind_of(before))
        is_exact = pa.types.is_decimal(before) or before == pa.uint64()
        width = max(width, HUGE if is_exact else REAL if pa.types.is_floating(before) else WHOLE)
    if kinds == {column.NUMBER} and shape.places is not None:
        return (pa.decimal256 if shape.digits > _DIGITS_128 else pa.decimal128)(
            shape.digits, shape.places
        )
    if kinds == {column.NUMBER} and width != HUGE:
        return {WHOLE: pa.int64(), REAL: pa.float64(), EXACT: _LEAST_DECIMAL}[width]
    if kinds == {column.BOOLEAN}:
        return pa.bool_()
    if kinds and kinds <= {column.DATE, column.DATETIME}:
        return pa.timestamp("us", "UTC") if column.DATETIME in kinds else pa.date32()
    return pa.string()


def fits(values: Column, type_: pa.DataType) -> bool:
    """Whether the type holds every record's value as it is."""
    if type_ == pa.string() or _surely_fits(values, type_):
        return True
    used = np.zeros(len(values.kinds), bool)
    used[values.codes] = True
    used &= (values.kinds != column.ABSENT) & (values.kinds != column.NULL)
    kind, cells = kind_of(type_), arrays.take(values.plain, used.nonzero()[0])
    allowed = {kind, column.DATE} if kind == column.DATETIME else {kind}
    if not set(values.kinds[used].tobytes()) <= allowed:
        return False
    if kind == column.NUMBER:
        if pa.types.is_decimal(type_):
            return _decimal_size(values, type_) == (type_.precision, type_.scale)
        if type_ == pa.int64():
            return not (number_widths(cells) != WHOLE).any()
        numbers = parse_numbers(cells)
        is_long = ((numbers.flags & LONG) != 0) | (~numbers.valid & (arrays.lengths(cells) > 0))
        return not rounds_as_float(format_numbers(arrays.take(cells, is_long.nonzero()[0]))).any()
    return not arrays.to_mask(pc.match_substring_regex(cells, _BELOW_MICROSECONDS)).any()


def _surely_fits(values: Column, type_: pa.DataType) -> bool:
    """By the width that `ColumnShape.hold` found, which saves reading the numbers again."""
    width = values.cache.get("width", HUGE)
    if width > REAL or ((values.kinds > column.NULL) & (values.kinds != column.NUMBER)).any():
        return False
    if type_ != pa.float64():
        return bool(type_ == pa.int64() and width == WHOLE)
    long = arrays.take(values.plain, (arrays.lengths(values.plain) > _FLOAT_DIGITS).nonzero()[0])
    return not len(long) or not (parse_numbers(long).flags & (LONG | FRACTION) == LONG).any()


def widen(shape: ColumnShape, values: Column, type_: pa.DataType) -> bool:
    """For values that do not fit: give the shape decimals that hold them, if there are any."""
    type_ = _LEAST_DECIMAL if type_ == pa.float64() else type_
    if not pa.types.is_decimal(type_) or not (size := _decimal_size(values, type_)):
        return False
    shape.digits, shape.places = max(shape.digits, size[0]), max(shape.places or 0, size[1])
    return True


def fitting_type(
    shape: ColumnShape, before: pa.DataType | None, pieces: Callable[[], Iterable[Column]]
) -> pa.DataType:
    """`arrow_type`, once the shape has grown to hold all pieces of a column: at worst, as text."""
    while (type_ := arrow_type(shape, before)) != pa.string():
        if (misfit := next((each for each in pieces() if not fits(each, type_)), None)) is None:
            break
        if not widen(shape, misfit, type_):
            shape.kinds.add(column.TEXT)
    return type_


def _decimal_size(values: Column, type_: pa.DataType) -> tuple[int, int] | None:
    """The digits and places of a decimal type, no smaller than this, that holds the values."""
    used = arrays.distinct(values.codes)
    kinds = values.kinds[used]
    cells = arrays.take(values.plain, used[kinds == column.NUMBER])
    amounts = read_amounts(cells, parse_numbers(cells))
    numbers, places = amounts.numbers, type_.scale
    while places < numbers.scale and (numbers.rounded(places) - numbers).signs.any():
        places += 1
    if (
        amounts.too_long.any()
        or (~amounts.valid & (arrays.lengths(cells) > 0)).any()
        or not np.isin(kinds, (column.NUMBER, column.ABSENT, column.NULL)).all()
    ):
        return None
    for digits in (type_.precision, _DIGITS_256):
        if (
            places <= digits
            and not has_more_digits(numbers.units, digits - places + numbers.scale).any()
        ):
            return digits, places
    return None


def to_array(values: Column, type_: pa.DataType) -> pa.Array:
    """For values that fit. Those that no record has may not, and are left out."""
    if type_ != pa.string():
        values = values.compacted()
    present = (values.kinds != column.ABSENT) & (values.kinds != column.NULL)
    if type_ == pa.string():
        typed = values.values
    elif type_ == pa.bool_():
        truths = parse_booleans(values.plain)
        typed, present = arrays.to_arrow(truths > 0), truths >= 0
    elif pa.types.is_temporal(type_):
        moments = parse_dates(values.plain).read("dmy")
        points = (moments // DAY).astype(np.int32) if type_ == pa.date32() else moments
        typed, present = arrays.to_arrow(points).view(type_), moments != NO_DATE
    elif pa.types.is_decimal(type_):
        amounts = read_amounts(values.plain, parse_numbers(values.plain))
        typed, present = amounts.numbers.rounded(type_.scale).text(), present & amounts.valid
    else:
        present &= arrays.lengths(values.plain) > 0
        try:
            typed = _or_null(values.plain, present).cast(type_)
        except pa.ArrowInvalid:  # as for `1,234`
            typed = _or_null(format_numbers(values.plain), present)
    return _or_null(typed, present).cast(type_).take(arrays.to_arrow(values.codes))


def without_views(type_: pa.DataType) -> pa.DataType:
    """Arrow cannot filter `string_view`, which Parquet stores as any other text."""
    if pa.types.is_struct(type_):
        return pa.struct([each.with_type(without_views(each.type)) for each in type_])
    if pa.types.is_map(type_):
        key, item = (
            f.with_type(without_views(f.type)) for f in (type_.key_field, type_.item_field)
        )
        return pa.map_(key, item, type_.keys_sorted)
    if pa.types.is_nested(type_) and (inner := without_views(type_.value_type)) != type_.value_type:
        return pa.large_list(type_.value_field.with_type(inner))
    if pa.types.is_string_view(type_):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(type_) else type_


def _or_null(values: pa.Array, present: arrays.Mask) -> pa.Array:
    return (
        values
        if present.all()
        else pc.if_else(arrays.to_arrow(present), values, pa.nulls(len(values), values.type))
    )
