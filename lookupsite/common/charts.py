"""The geometry of a small chart, in percentages, so that it fits any width."""

from collections.abc import Sequence
from typing import NamedTuple


class Mark(NamedTuple):
    label: str
    value: float
    left: float  # of the slot that the pointer can rest on
    width: float
    y: float

    @property
    def x(self) -> float:
        return self.left + self.width / 2

    @property
    def height(self) -> float:
        return 100 - self.y

    @property
    def bar_left(self) -> float:
        return self.left + self.width * 0.15

    @property
    def bar_width(self) -> float:
        return self.width * 0.7


_LEAST_HEIGHT = 3  # so that a small day is not mistaken for an idle one


def place(points: Sequence[tuple[str, float]], top: float | None) -> list[Mark]:
    top = top or max((value for _, value in points), default=0) or 1
    width = 100 / max(len(points), 1)
    return [
        Mark(
            label, value, n * width, width, 100 - (value and max(100 * value / top, _LEAST_HEIGHT))
        )
        for n, (label, value) in enumerate(points)
    ]
