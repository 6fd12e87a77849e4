"""Enriching a finished run's input again, from any place in it, just as the run read it.

So a run stores nothing for each row, and yet every row can be traced to its line and its rules.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass

from lookupsite.engine.formats.blocks import Block, BlockPosition
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.formats.source import Cursor, Source
from lookupsite.engine.plan import Outcome, Plan, direct_spend, enrich_part
from lookupsite.engine.runner.inputs import RunInput
from lookupsite.engine.runner.parts import Part
from lookupsite.engine.runner.summary import Summary


@dataclass
class Replay:
    input: RunInput
    summary: Summary
    progress: float = 0.0
    # For a packed part, its number and a position: its text as a plain file, if that is quicker.
    copy_for: Callable[[int, Part, int], Source | None] = lambda *_: None

    @property
    def top(self) -> BlockPosition:
        return self._top_of(self.input.spec.filled[0])

    def as_run(self, plan: Plan) -> Plan:
        """The run's own plan, with the direct spend that the run found."""
        return plan.knowing(self.summary.spend)

    def surveyed(self, plan: Plan) -> Plan:
        """Another plan, with the direct spend that it finds in the run's input."""
        spend = direct_spend(plan, lambda p: (each for _, [each] in self.outcomes(self.top, p)))
        return plan.knowing(spend)

    def outcomes(
        self, start: BlockPosition, *plans: Plan
    ) -> Generator[tuple[BlockPosition, list[Outcome]], None, None]:
        """Each block, as each of the plans enriches it."""
        pairs = [(plan, self.input.inference(plan, self.summary.readings)) for plan in plans]
        with closing(self.blocks(start)) as blocks:
            for place, block in blocks:
                yield place, [enrich_part(plan, block, inference) for plan, inference in pairs]

    def blocks(self, start: BlockPosition) -> Generator[tuple[BlockPosition, Block], None, None]:
        for number in self.input.spec.filled:
            if number >= start.part:
                yield from self._blocks_of(start if number == start.part else self._top_of(number))
                self.input.sources[number].loaded.clear()

    def _top_of(self, number: int) -> BlockPosition:
        layout = self.input.spec.layout_of(number)
        return BlockPosition(layout.start, layout.lines, part=number)

    def _blocks_of(
        self, start: BlockPosition
    ) -> Generator[tuple[BlockPosition, Block], None, None]:
        part, read = self.input.part(start.part), self.summary.parts
        format_ = format_of(part.layout)
        place = self._top_of(start.part) if format_.loads_whole else start._replace(passed=0)
        is_packed = format_.is_text and part.is_stream
        if is_packed and (text := self.copy_for(start.part, part, place.position)):
            part = part.read_from(text)
        found = read[start.part].encoding if read else self.summary.encoding
        cursor = Cursor(place.position, lines=place.lines, encoding=part.layout.encoding or found)
        with closing(part.blocks(cursor)) as blocks:
            for number, block in enumerate(blocks):
                self.progress = (start.part + cursor.progress) / len(self.input.sources)
                place = (block.position() or place)._replace(part=start.part)
                if number >= start.passed and (block.size or block.rejects):
                    yield place, block
                if format_.loads_whole:
                    place = place._replace(passed=number + 1)
                else:
                    place = BlockPosition(cursor.position, cursor.lines)
