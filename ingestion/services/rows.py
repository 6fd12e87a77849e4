"""A run's enriched rows, which are made again from its input."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import msgspec
import numpy as np

from ingestion.models import Run
from ingestion.services.results import spec_of, summary_of
from ingestion.services.runs import sources_of
from ingestion.services.unpacked_text import NotUnpackedYet, copy_for
from lookupsite.common.limits import run_limits
from lookupsite.engine.columns.arrays import Array, Mask
from lookupsite.engine.explanations import Explanation, explain
from lookupsite.engine.formats.blocks import (
    Block,
    BlockPosition,
    Changes,
    result_column,
    result_names,
)
from lookupsite.engine.formats.growth import check_growth
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.limits import format_size
from lookupsite.engine.plan import Outcome
from lookupsite.engine.runner.inputs import RunInput
from lookupsite.engine.runner.misses import records_missing, records_with_empty_value
from lookupsite.engine.runner.replay import Replay
from lookupsite.engine.runner.summary import Miss
from lookupsite.engine.runner.totals import records_in_group
from lookupsite.engine.tables.search import matching
from lookupsite.errors import Conflict, Refusal
from rules.services.plans import plan_of

SEARCH_SECONDS = 1.0  # then the page shows what it has, and offers to go on
# A workbook, or a row group of Parquet, cannot be entered in the middle.
FURTHEST_BLOCK = 128
LARGEST_WORKBOOK = 10 << 20
_MOST_CUTS = 64

Narrowing = Callable[[Outcome], Mask]


@dataclass(frozen=True)
class EnrichedRow:
    id: str
    line: int
    cells: dict[str, str]
    written: list[str]
    part: str = ""  # its name, where there are several


@dataclass
class EnrichedRows:
    names: dict[str, bool] = field(default_factory=dict)  # and whether rules write to each
    rows: list[EnrichedRow] = field(default_factory=list)
    previous: str | None = None
    next: str | None = None
    stopped_at: int | None = None  # the last line that was looked at, if time ran out
    stopped_in: str = ""  # that line's part


def missing(miss: Miss) -> Narrowing:
    return lambda outcome: records_missing(outcome, miss.rule, miss.values)


def empty_for(position: int) -> Narrowing:
    return lambda outcome: records_with_empty_value(outcome, position)


def in_group(values: str) -> Narrowing:
    """`values` is a JSON object of fields and what they hold, as a group of totals has them."""
    wanted = group_values(values)
    return lambda outcome: records_in_group(outcome, wanted)


def group_values(values: str) -> dict[str, str]:
    try:
        return msgspec.json.decode(values, type=dict[str, str])
    except msgspec.DecodeError:
        raise Refusal('A group is a JSON object of texts, such as {"Team": "Shop"}.') from None


def browse(
    run: Run, search: str = "", cursor: str = "", size: int = 50, only: Sequence[Narrowing] = ()
) -> EnrichedRows:
    plan = (replay := _replay(run)).as_run(plan_of(run.snapshot).at(run.now))
    start, offset = _decode(cursor) if cursor else (replay.top, 0)
    found = EnrichedRows(previous=_encode(start, max(offset - size, 0)) if offset else None)
    to_pass, deadline, line = offset, None, start.lines
    label_of = replay.input.spec.label_of
    try:
        with closing(replay.outcomes(start, plan)) as outcomes:
            for place, [outcome] in outcomes:
                if deadline and time.monotonic() > deadline:
                    found.stopped_at = line
                    found.next = _encode(place, to_pass) if _in_reach(place) else None
                    break
                deadline = deadline or time.monotonic() + SEARCH_SECONDS
                changes = outcome.changes
                block = outcome.fields.block.without(changes.removed)
                hits = _hits(block, changes, search)
                kept = outcome.kept
                records = np.arange(outcome.fields.size) if kept is None else kept.nonzero()[0]
                for narrowing in only:
                    hits = hits[narrowing(outcome)[records[hits]]]
                hits, to_pass = hits[to_pass:], max(to_pass - len(hits), 0)
                room = size - len(found.rows)
                add_rows(found, place, block, changes, hits[:room], label_of(place.part))
                if len(hits) > room:
                    found.next = _encode(start, offset + size)
                    break
                if block.size:
                    line, found.stopped_in = int(block.lines[-1]), label_of(place.part)
    except NotUnpackedYet:
        found.stopped_at, found.next = line, _encode(start, offset + len(found.rows))
    return found


def explain_row(run: Run, row_id: str) -> tuple[str, int, Explanation]:
    """The row's part (if there are several) and line, and what the run's own rules did to it."""
    replay, (place, record) = _replay(run), _decode(row_id)
    with closing(replay.blocks(place)) as blocks:
        # Read from its own start, a block may be cut into smaller ones.
        for at, block in islice(blocks, _MOST_CUTS):
            if at.part != place.part:
                break
            if record < block.size:
                plan = replay.as_run(plan_of(run.snapshot).at(run.now))
                explanation = explain(plan, block, record, replay.summary.readings)
                return replay.input.spec.label_of(at.part), int(block.lines[record]), explanation
            record -= block.size
    raise _unknown()


def replay_of(run: Run) -> Replay:
    summary = summary_of(run)
    return Replay(RunInput(sources_of(run), spec_of(run), run_limits()), summary)


def _replay(run: Run) -> Replay:
    replay = replay_of(run)
    replay.copy_for = partial(copy_for, run, replay.summary)
    parts = zip(replay.input.sources, replay.input.spec.parts, strict=True)
    if any(
        how and format_of(how).loads_whole and file.size > LARGEST_WORKBOOK for file, how in parts
    ):
        raise Conflict(
            f"Rows are shown for workbooks of up to {format_size(LARGEST_WORKBOOK)}. "
            "Download the result to see these.",
            "limit",
        )
    return replay


def _hits(block: Block, changes: Changes, search: str) -> Array:
    """Positions among the output rows."""
    if not (search and (names := result_names(block.names, changes))):
        return np.arange(len(changes.input_rows(block)))
    cells = [
        block.cells(name)
        if changes.rows is None and name not in changes.written
        else result_column(block, changes, name).cells()
        for name in names
    ]
    return matching(cells, search).nonzero()[0]


def add_rows(
    found: EnrichedRows,
    place: BlockPosition,
    block: Block,
    changes: Changes,
    positions: Array,
    part: str = "",
) -> None:
    if not len(positions):
        return
    names, shown = result_names(block.names, changes), changes.take(positions)
    check_growth(shown)
    records = shown.input_rows(block)
    found.names |= {name: name in changes.written for name in names}
    cells = {n: result_column(block, shown, n).cells().to_pylist() for n in names}
    written = {n: c.present for n, c in shown.written.items()}
    found.rows += [
        EnrichedRow(
            _encode(place, record),
            int(block.lines[record]),
            {name: column[at] for name, column in cells.items()},
            [name for name, marks in written.items() if marks[at]],
            part,
        )
        for at, record in enumerate(records.tolist())
    ]


def _in_reach(place: BlockPosition) -> bool:
    return place.passed <= FURTHEST_BLOCK


def _encode(place: BlockPosition, number: int) -> str:
    *within, part = place
    return "-".join(map(str, (*within, number, *[part] * bool(part))))


def _decode(token: str) -> tuple[BlockPosition, int]:
    if not re.fullmatch(r"[0-9]{1,13}(-[0-9]{1,13}){3,4}", token):
        raise _unknown()
    position, lines, passed, number, *part = map(int, token.split("-"))
    if not _in_reach(place := BlockPosition(position, lines, passed, *part)):
        raise _unknown()
    return place, number


def _unknown() -> Refusal:
    return Refusal("The run has no such row. Start again from its first rows.", "unknown_row")
