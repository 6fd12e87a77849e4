"""The unmatched list as a form: a line for each value, and a box for each cell that it needs.

The page's script gathers the answers of all pages in one field, by line and then by column.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
import pyarrow.compute as pc

from enrichment.recipes import Cells
from ingestion.insight.gaps import Gap, Gaps
from ingestion.insight.worksheet import Draft, Worksheet
from lookupsite.errors import Refusal

_MOST_BOXES = 8  # on a line; the CSV has every column
_MOST_HINTS = 300
_HINTED_ROWS = 50_000


@dataclass(frozen=True)
class Box:
    column: str
    drafted: str
    suggested: str
    is_answer: bool


@dataclass
class Line:
    number: int  # from 1, among the rule's values
    gap: Gap
    shown: list[str]  # its values, less the rule's constants
    share: float
    draft: Draft
    typed: Cells
    boxes: list[Box] = field(default_factory=list)

    @property
    def offer(self) -> str:
        return ", ".join(box.suggested for box in self.boxes if box.suggested)


class AnswerForm:
    def __init__(self, gaps: Gaps, position: int, sent: str) -> None:
        self.gaps, self.misses = gaps, gaps.unmatched(position)
        self.sheet = Worksheet(gaps, position) if gaps.askers else None
        self.columns = self._columns()
        try:
            answers = msgspec.json.decode(sent or "{}", type=dict[int, Cells])
        except msgspec.DecodeError:
            raise Refusal("The form could not be read. Reload the page and try again.") from None
        self.answers = {n: answers[n] for n in sorted(answers) if 0 < n <= len(self.misses)}
        self._answered = self.lines(list(self.answers), suggesting=False)

    @property
    def takes_rows(self) -> bool:
        return bool(self.sheet and not self.sheet.obstacle)

    @property
    def needs_ticks(self) -> bool:
        """A rule that writes only constants has nothing to type in."""
        return bool(self.sheet and not self.sheet.answers)

    @property
    def kept(self) -> str:
        """The answers for the page to start from. A value that is mapped by now takes none."""
        answers = {line.number: line.typed for line in self._answered if line.draft.cells}
        return msgspec.json.encode(answers).decode()

    @property
    def shares(self) -> list[float]:
        return [round(self.gaps.share(miss.rows, miss.weight), 6) for miss in self.misses]

    def lines(self, numbers: Sequence[int], suggesting: bool = True) -> list[Line]:
        gaps = self.gaps.described([self.misses[number - 1] for number in numbers], suggesting)
        drafts = (
            self.sheet.drafts(gaps) if self.sheet and self.takes_rows else [Draft()] * len(gaps)
        )
        return list(map(self._line, numbers, gaps, drafts))

    def rows(self) -> list[Cells]:
        """With those of values that were mapped meanwhile, so that a clash is told."""
        return [
            row | {name: cell.strip() for name, cell in line.typed.items()}
            for line in self._answered
            if (row := line.draft.cells or line.gap.mapped_row)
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

    def _line(self, number: int, gap: Gap, draft: Draft) -> Line:
        matches = self.gaps.rule_at(gap.position).match
        shown = [value for value, match in zip(gap.values, matches, strict=True) if match.field]
        share = self.gaps.share(gap.rows, gap.weight)
        line = Line(number, gap, shown, share, draft, self.answers.get(number, {}))
        if self.sheet and draft.cells:
            suggested = gap.suggestion.row if gap.suggestion else {}
            for column in self.columns:
                is_answer = column in self.sheet.answers
                offered = suggested.get(column, "") if is_answer else ""
                line.boxes.append(Box(column, draft.cells[column], offered, is_answer))
        return line
