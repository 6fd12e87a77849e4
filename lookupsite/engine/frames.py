"""Enriching columns that are already in memory, with the result that a run of Parquet has."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array
from lookupsite.engine.columns.codes import group_numbers, pick, pick_text
from lookupsite.engine.columns.column import ABSENT, NULL, Column
from lookupsite.engine.formats.blocks import (
    Block,
    Changes,
    ColumnShape,
    ShapeSurvey,
    block_of,
    check_cells,
    result_column,
)
from lookupsite.engine.formats.headers import distinct_names
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.parquet import PARQUET
from lookupsite.engine.formats.parquet.cells import column_from
from lookupsite.engine.formats.parquet.reader import BLOCK_ROWS
from lookupsite.engine.formats.parquet.types import (
    arrow_type,
    fits,
    fitting_type,
    to_array,
    without_views,
)
from lookupsite.engine.formats.typed_columns import TypedColumn, typed_column
from lookupsite.engine.matching.format_inference import (
    InferredFormats,
    agrees,
    check_unambiguous,
    merge_inferred,
)
from lookupsite.engine.plan import Outcome, Plan, direct_spend, enrich_part, inference_for
from lookupsite.engine.runner.reports import Report
from lookupsite.engine.runner.specs import RunSpec
from lookupsite.engine.runner.stacks import Stack
from lookupsite.engine.runner.summary import summarize
from lookupsite.engine.steps.base import Counts
from lookupsite.engine.typed_output import declare_types, typed_changes
from lookupsite.errors import Refusal

ROWS_AT_ONCE = 1 << 21  # a value is looked up once for each block, so large blocks are quicker
_THREADS = min(os.cpu_count() or 1, 8)
_TRIAL_ROWS = 1 << 13


@dataclass(frozen=True)
class Frame:
    """Named columns of one length. Only those that the rules need are asked for."""

    names: Sequence[str]
    size: int
    column: Callable[[int], pa.ChunkedArray]  # by position
    nested: Sequence[int] = ()  # the columns that hold structs, maps or lists


@dataclass(frozen=True)
class FrameChanges:
    """What to do to the frame: take `rows`, and then replace, remove and add columns.

    A column of 64-bit floats is one chunk, whose data has NaN for each null.
    """

    rows: Array | None  # the input row of each output row, or None for every row once
    replaced: dict[int, pa.ChunkedArray]
    removed: list[int]
    added: dict[str, pa.ChunkedArray]
    notices: list[str]


class FrameBlock(Block):
    def __init__(self, frame: Frame, layout: Layout, start: int, size: int) -> None:
        self.frame, self.layout, self.names, self.start = frame, layout, layout.names, start
        self._size = min(size, frame.size - start)

    @property
    def size(self) -> int:
        return self._size

    @property
    def lines(self) -> Array:  # type: ignore[override]
        return np.arange(self.start + 1, self.start + self.size + 1)

    def column(self, name: str) -> Column:
        values = self.frame.column(self.names.index(name)).slice(self.start, self.size)
        read = _read(values.chunk(0) if values.num_chunks == 1 else values.combine_chunks())
        if not isinstance(read, TypedColumn) and read.values.nbytes > self.limits.cell_bytes:
            check_cells(read, self.lines, self.limits)
        return read


@dataclass(frozen=True)
class _Piece:
    """One block's part of the result."""

    report: Report
    rows: Array | None
    columns: dict[str, Column]


def enrich_frame(plan: Plan, frame: Frame, rows_at_once: int = ROWS_AT_ONCE) -> FrameChanges:
    plan, frame = plan.at(), replace(frame, column=cache(frame.column))
    try:
        return _enrich(plan, frame, rows_at_once)
    except Refusal as refusal:
        if refusal.code != "limit" or min(rows_at_once, frame.size) <= BLOCK_ROWS:
            raise
    return _enrich(plan, frame, BLOCK_ROWS)  # a block may only grow so far, and a run's are smaller


def _enrich(plan: Plan, frame: Frame, rows_at_once: int) -> FrameChanges:
    layout = _layout(plan, frame)
    spec = RunSpec([layout], PARQUET.name, False, {}, [])
    changes, shape = _dry_run(plan, layout)
    head = FrameBlock(frame, layout, 0, BLOCK_ROWS)
    rounds = max(math.ceil(frame.size / (rows_at_once * _THREADS)), 1)  # of a block for each thread
    size = max(math.ceil(frame.size / (rounds * _THREADS)), min(rows_at_once, BLOCK_ROWS))
    blocks = [FrameBlock(frame, layout, start, size) for start in range(0, frame.size, size)]
    formats: InferredFormats = {}

    def outcome_of(plan: Plan, block: Block) -> Outcome:
        return enrich_part(plan, block, inference_for(plan, lambda: head, layout, formats))

    def piece_of(plan: Plan, block: Block) -> _Piece:
        outcome = outcome_of(plan, block)
        made, counts = typed_changes(outcome, PARQUET), [Counts(c.name) for c in outcome.counts]
        report = Report(readings=outcome.fields.inference.formats, rules=counts)
        report.count(Stack.of(0, block), outcome, lambda _: "", [])
        return _Piece(report, made.rows, {name: result_column(block, made, name) for name in shape})

    with ThreadPoolExecutor(_THREADS) as threads:
        # As with a run's chunks, a block may have seen too little to tell how 1,234 is read.
        while True:
            spend = direct_spend(plan, lambda each: threads.map(partial(outcome_of, each), blocks))
            pieces = list(threads.map(partial(piece_of, plan.knowing(spend)), blocks))
            formats = merge_inferred(piece.report.readings for piece in pieces)
            if all(agrees(piece.report.readings, formats) for piece in pieces):
                break
        check_unambiguous(formats)
        positions = {name: position for position, name in enumerate(layout.names)}
        written = {}
        for name, column_shape in shape.items():
            before = _plain(frame.column(positions[name]).type) if name in positions else None
            columns = [piece.columns.pop(name) for piece in pieces]
            written[name] = _typed(columns, column_shape, before, threads)
    return FrameChanges(
        _input_rows(blocks, pieces),
        {positions[name]: written[name] for name in written if name in positions},
        sorted({positions[name] for name in changes.removed if name in positions}),
        {name: written[name] for name in written if name not in positions},
        summarize(plan, spec, [piece.report for piece in pieces]).notices,
    )


def _layout(plan: Plan, frame: Frame) -> Layout:
    names, options = distinct_names(frame.names), plan.document.file_options
    return Layout(
        format=PARQUET.name,
        names=names,
        nested_names=[names[position] for position in frame.nested],
        decimal=options.decimal,
        date_order=options.date_order,
        given=list(msgspec.to_builtins(options)),
    )


def _dry_run(plan: Plan, layout: Layout) -> tuple[Changes, dict[str, ColumnShape]]:
    """Refuses a missing field, and finds the columns that are written and what they can hold."""
    empty, survey = block_of(layout.names, [], layout), ShapeSurvey(typed=True)
    outcome = enrich_part(plan, empty, inference_for(plan, lambda: empty, layout))
    survey.add(empty, outcome.changes)
    declare_types(shape := survey.shape, outcome, PARQUET)
    return outcome.changes, {name: each for name, each in shape.items() if each.written}


def _input_rows(blocks: Sequence[FrameBlock], pieces: Sequence[_Piece]) -> Array | None:
    if all(piece.rows is None for piece in pieces):
        return None
    pairs = zip(blocks, pieces, strict=True)
    return np.concatenate([Changes(rows=p.rows).input_rows(b) + b.start for b, p in pairs])


def _plain(type_: pa.DataType) -> pa.DataType:
    return type_.value_type if pa.types.is_dictionary(type_) else type_


def _read(values: pa.Array) -> Column:
    """Each distinct value is made text only once, if that saves enough."""
    if (type_ := without_views(values.type)) != values.type:
        values = values.cast(type_)
    if pa.types.is_dictionary(type_):
        # Again, because a category that no row has must not decide how the others are read.
        used, codes = _encoded(values.indices)
        distinct = values.dictionary.cast(without_views(type_.value_type)).take(used)
    elif _repeats(values):
        distinct, codes = _encoded(values)
    else:
        return typed_column(values) or column_from(values)
    read = column_from(distinct)
    return read.only(read.codes).with_codes(codes)


def _encoded(values: pa.Array) -> tuple[pa.Array, Array]:
    """The distinct values, and each row's position among them."""
    if pa.types.is_primitive(values.type) and values.type.bit_width == 64 and not values.null_count:
        leaders, codes = group_numbers(arrays.to_numpy(values, np.int64))
        return values.take(arrays.to_arrow(leaders)), codes
    encoded = pc.dictionary_encode(values, null_encoding="encode")
    return encoded.dictionary, arrays.to_numpy(encoded.indices, np.int32)


def _repeats(values: pa.Array) -> bool:
    """Whether a sample has as many repeats as it would if each value came twice in the block."""
    if len(values) < 2 * _TRIAL_ROWS:
        return False
    try:
        distinct = len(pc.unique(values[:_TRIAL_ROWS]))
    except pa.ArrowNotImplementedError:  # lists, structs and the like
        return False
    return _TRIAL_ROWS - distinct > _TRIAL_ROWS**2 / len(values)


def _typed(
    columns: Sequence[Column],
    shape: ColumnShape,
    before: pa.DataType | None,
    threads: ThreadPoolExecutor,
) -> pa.ChunkedArray:
    """Text, if some value does not fit the type that was expected. Decimals grow to fit."""
    if (type_ := arrow_type(shape, before)) != pa.string():
        distinct = list(threads.map(partial(_each_value, type_=type_), columns))
        if (type_ := fitting_type(shape, before, lambda: distinct)) != pa.string():
            typed = list(threads.map(partial(to_array, type_=type_), distinct))
            if type_ == pa.float64():
                return pa.chunked_array([_floats(typed, columns, threads)])
            return pa.chunked_array(list(threads.map(_spread, typed, columns)), type_)
    return pa.chunked_array(list(threads.map(_as_text, columns)), arrays.TEXT)


def _each_value(column: Column, type_: pa.DataType) -> Column:
    """One record for each value. A value that no record has, and may not fit, is stood in for."""
    if fits(every := replace(column, codes=np.arange(len(column.kinds))), type_):
        return every
    used = np.zeros(len(column.kinds), bool)
    used[column.codes] = True
    codes = np.where(used, np.arange(len(used)), used.argmax())
    return Column(column.values, column.kinds, codes[: len(used) * used.any()], column.normalized)


def _spread(values: pa.Array, column: Column) -> pa.Array:
    return pc.take(values, arrays.to_arrow(column.codes), boundscheck=False)


def _floats(
    typed: Sequence[pa.Array], columns: Sequence[Column], threads: ThreadPoolExecutor
) -> pa.Array:
    """In one piece and with NaN behind each null, so that pandas can take it as it is."""
    ends = np.cumsum([0, *(len(column.codes) for column in columns)])
    numbers, is_valid = arrays.empty(ends[-1], np.float64), arrays.empty(ends[-1], bool)

    def fill(values: pa.Array, column: Column, start: int, end: int) -> None:
        known = np.where(arrays.to_mask(values.is_valid()), arrays.to_numpy(values, float), np.nan)
        part = pick(known, column.codes, numbers[start:end])
        np.equal(part, part, out=is_valid[start:end])

    list(threads.map(fill, typed, columns, ends, ends[1:]))
    buffers = [arrays.to_arrow(each).buffers()[1] for each in (is_valid, numbers)]
    return pa.Array.from_buffers(pa.float64(), len(numbers), buffers)


def _as_text(column: Column) -> pa.Array:
    cells = pick_text(column.values, column.codes)
    has_value = pick((column.kinds != ABSENT) & (column.kinds != NULL), column.codes)
    validity = arrays.to_arrow(has_value).buffers()[1]
    return pa.Array.from_buffers(arrays.TEXT, len(cells), [validity, *cells.buffers()[1:]])
