"""Enriching a finished run's input again, from any place in it, just as the run read it.

So a run stores nothing for each row, and yet every row can be traced to its line and its rules.
"""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

from lookupsite.engine.formats.blocks import Block, BlockPosition
from lookupsite.engine.formats.source import Cursor
from lookupsite.engine.plan import Outcome, Plan, enrich_part
from lookupsite.engine.runner.parts import Part
from lookupsite.engine.runner.summary import Summary


@dataclass
class Replay:
    part: Part
    summary: Summary
    progress: float = 0.0

    @property
    def top(self) -> BlockPosition:
        return BlockPosition(self.part.layout.start, self.part.layout.lines)

    def outcomes(
        self, start: BlockPosition, *plans: Plan
    ) -> Generator[tuple[BlockPosition, list[Outcome]], None, None]:
        """Each block, as each of the plans enriches it."""
        pairs = [(plan, self.part.inference(plan, self.summary.readings)) for plan in plans]
        with closing(self.blocks(start)) as blocks:
            for place, block in blocks:
                yield place, [enrich_part(plan, block, inference) for plan, inference in pairs]

    def blocks(self, start: BlockPosition) -> Generator[tuple[BlockPosition, Block], None, None]:
        place = self.top if self.part.is_stream else start._replace(passed=0)
        encoding = self.part.layout.encoding or self.summary.encoding
        cursor = Cursor(place.position, lines=place.lines, encoding=encoding)
        with closing(self.part.blocks(cursor)) as blocks:
            for number, block in enumerate(blocks):
                self.progress = cursor.progress
                place = block.position() or place
                if number >= start.passed:
                    yield place, block
                if self.part.is_stream:
                    place = place._replace(passed=number + 1)
                else:
                    place = BlockPosition(cursor.position, cursor.lines)
