"""The unmatched list as a form: a line for each value, and a box for each cell that it needs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow.compute as pc

from enrichment.recipes import Cells
from ingestion.enriching.review import Miss
from ingestion.insight.gaps import Gap, Gaps
from ingestion.insight.worksheet import Worksheet

_MOST_BOXES = 8  # on a line; the CSV has every column
_MOST_HINTS = 300
_HINTED_ROWS = 50_000


@dataclass(frozen=True)
class Box:
    name: str
    column: str
    drafted: str
    value: str
    suggested: str
    is_answer: bool


@dataclass
class Line:
    number: int
    gap: Gap
    shown: list[str]  # its values, less the rule's constants
    share: float
    draft: Cells | None = None
    boxes: list[Box] = field(default_factory=list)
    ticked: bool = False

    @property
    def searched(self) -> str:
        return next(filter(None, self.shown), "")

    @property
    def offer(self) -> str:
        return ", ".join(box.suggested for box in self.boxes if box.suggested)

    @property
    def is_filled(self) -> bool:
        return self.ticked or any(b.is_answer and b.value != b.drafted for b in self.boxes)


class AnswerForm:
    def __init__(
        self,
        gaps: Gaps,
        sheet: Worksheet | None,
        misses: Sequence[Miss],
        first: int,
        given: Mapping[str, str],
    ) -> None:
        self.sheet = sheet if sheet and not sheet.obstacle else None
        self.columns = self._columns()
        self.typed = {
            name: value.replace("\0", "")
            for name, value in given.items()
            if name.startswith(("cell-", "add-", "page"))
        }
        self.lines = [
            self._line(number, gap, gaps)
            for number, gap in enumerate(gaps.described(misses), first)
        ]

    @property
    def has_drafts(self) -> bool:
        """An empty value has no row to fill in."""
        return any(line.draft for line in self.lines)

    @property
    def needs_ticks(self) -> bool:
        """A rule that writes only constants has nothing to type in."""
        return bool(self.sheet and not self.sheet.answers)

    @property
    def suggestions(self) -> int:
        return sum(1 for line in self.lines if line.gap.suggestion)

    def rows(self) -> list[Cells]:
        return [
            line.draft | {box.column: box.value for box in line.boxes}
            for line in self.lines
            if line.draft and line.is_filled
        ]

    def hints(self) -> list[list[str]]:
        """For each box, the values that its column has already."""
        if self.sheet is None:
            return []
        cells = (self.sheet.table.cells[name][:_HINTED_ROWS] for name in self.columns)
        known = (pc.unique(each)[: _MOST_HINTS + 1].to_pylist() for each in cells)
        return [sorted(filter(None, each)) if len(each) <= _MOST_HINTS else [] for each in known]

    def _columns(self) -> list[str]:
        if self.sheet is None:
            return []
        spare = self.sheet.answers[_MOST_BOXES:]
        return [name for name in self.sheet.asked if name not in spare]

    def _line(self, number: int, gap: Gap, gaps: Gaps) -> Line:
        matches = gaps.rule_at(gap.position).match
        shown = [value for value, match in zip(gap.values, matches, strict=True) if match.field]
        line = Line(number, gap, shown, gaps.share(gap.rows, gap.weight))
        line.ticked = f"add-{number}" in self.typed
        if self.sheet and (draft := self.sheet.draft(gap)):
            line.draft, suggested = draft, gap.suggestion.row if gap.suggestion else {}
            for place, column in enumerate(self.columns):
                name, is_answer = f"cell-{number}-{place}", column in self.sheet.answers
                value = self.typed.get(name, draft[column]).strip()
                if value == re.sub("[\r\n]", "", draft[column]):  # a box drops line breaks
                    value = draft[column]
                offered = suggested.get(column, "") if is_answer else ""
                line.boxes.append(Box(name, column, draft[column], value, offered, is_answer))
        return line
