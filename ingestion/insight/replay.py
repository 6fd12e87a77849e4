"""Reading a run's file again, from any place in it, just as the run read it.

Rows, explanations and impacts are worked out afresh from the input. So a run stores nothing for
each row, and yet every row can be traced to its line and to the rules that wrote to it.
"""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from ingestion.actions.starting import input_of
from ingestion.enriching.planning import is_stream
from ingestion.enriching.review import Summary
from ingestion.insight.findings import summary_of
from ingestion.models import Run
from ingestion.work.task import recipe_of
from lookupsite.limits import run_limits
from lookupsite.tabular.blocks import Block
from lookupsite.tabular.options import Layout
from lookupsite.tabular.parquet.reading import ParquetBlock
from lookupsite.tabular.reading import first_block, read_blocks
from lookupsite.tabular.source import Cursor, Source
from rules.engine.plan import Plan, spellings_for
from rules.engine.spellings import Spellings


class Place(NamedTuple):
    """Where a block is: a point from which reading can start, and the blocks to pass from there."""

    position: int
    lines: int
    passed: int = 0


@dataclass
class Replay:
    source: Source
    layout: Layout
    summary: Summary
    progress: float = 0.0

    @classmethod
    def of(cls, run: Run) -> "Replay":
        summary = summary_of(run)
        return cls(input_of(run).source(), recipe_of(run).layout, summary)

    @property
    def top(self) -> Place:
        return Place(self.layout.start, self.layout.lines)

    def spellings(self, plan: Plan) -> Spellings:
        return spellings_for(plan, self._head, self.layout, self.summary.readings)

    def blocks(self, start: Place) -> Generator[tuple[Place, Block], None, None]:
        seekable = not is_stream(self.layout)
        place = start._replace(passed=0) if seekable else self.top
        cursor = Cursor(
            place.position,
            lines=place.lines,
            encoding=self.layout.encoding or self.summary.encoding,
        )
        with closing(read_blocks(self.source, self.layout, run_limits(), cursor)) as blocks:
            for number, block in enumerate(blocks):
                self.progress = cursor.progress
                if isinstance(block, ParquetBlock):
                    group, first = block.group, int(block.lines[0]) - 1
                    place = Place(group.number, first - block.start, block.start // group.step)
                if number >= start.passed:
                    yield place, block
                place = (
                    Place(cursor.position, cursor.lines)
                    if seekable
                    else place._replace(passed=number + 1)
                )

    def _head(self) -> Block:
        return first_block(self.source, self.layout, run_limits())
