"""The distinct values of a field, in each of the forms in which rules compare them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lookupsite.errors import Refusal
from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array, Mask, Text
from lookupsite.tabular.blocks import block_of
from lookupsite.tabular.column import BOOLEAN, LIST, NOTHING, NUMBER, TEXT, Column, column_of, pool
from lookupsite.tabular.jsontext.tokens import split_lists
from lookupsite.tabular.names import quoted
from lookupsite.tabular.options import SETTING_IN_WORDS
from lookupsite.tabular.values.dates import Dates, parse_dates
from lookupsite.tabular.values.numbers import COMMA, IN_DOUBT, POINT, Numbers, parse_numbers
from lookupsite.tabular.values.text import clear_empty, normalize, trim
from rules.engine.document import Document, Scalar, as_text
from rules.engine.spellings import Spellings


@dataclass(frozen=True)
class Input:
    name: str
    column: Column
    spellings: Spellings
    empty_values: Sequence[str] = ()

    @cached_property
    def trimmed(self) -> Text:
        return clear_empty(trim(self.column.values), self.empty_values)

    @cached_property
    def filled(self) -> Mask:
        return arrays.lengths(self.trimmed) > 0

    @cached_property
    def plain(self) -> Text:
        """`trimmed`, with what earlier rules wrote spelled so that no setting is needed."""
        if self.column.respelled is None:
            return self.trimmed
        return arrays.only(trim(self.column.respelled), self.filled)

    @cached_property
    def has_lists(self) -> bool:
        return LIST in self.column.kinds.tobytes()

    def text(self, fold: bool) -> Text:
        return normalize(self.trimmed, fold)

    def numbers(self, vital: bool = True) -> Numbers:
        """The values are final: NaN for what is no number."""
        parsed = parse_numbers(self.plain)
        if (typed := self.column.kinds == NUMBER).any():  # these neither doubt nor give evidence
            unmarked = parsed.flags & ~np.uint8(POINT | COMMA | IN_DOUBT)
            parsed = Numbers(
                np.where(typed, parsed.read("."), parsed.values),
                np.where(typed, unmarked, parsed.flags),
            )
        mark = self.spellings.choose("decimal", self.name, parsed, self.plain, vital)
        return Numbers(parsed.read(mark), parsed.flags)

    def moments(self) -> Array:
        parsed = parse_dates(self.plain)
        return parsed.read(self.spellings.choose("date_order", self.name, parsed, self.plain))

    @cached_property
    def unpacked(self) -> tuple["Input", Array, Array]:
        """An input that has the lists' elements too, and where each value's start and how many."""
        size = len(self.column.values)
        lists = (self.column.kinds == LIST).nonzero()[0]
        elements, sizes = split_lists(arrays.take(self.column.plain, lists))
        starts, counts = np.arange(size), np.ones(size, np.int64)
        starts[lists], counts[lists] = size + sizes.cumsum() - sizes, sizes
        return replace(self, column=pool([self.column, elements, NOTHING], starts)), starts, counts


def constants(values: Sequence[Scalar]) -> Column:
    kinds = [
        BOOLEAN if isinstance(v, bool) else TEXT if isinstance(v, str) else NUMBER for v in values
    ]
    return replace(column_of(arrays.texts(map(as_text, values))), kinds=np.array(kinds, np.uint8))


def constant_input(values: Sequence[Scalar], document: Document) -> Input:
    """Values typed into a rule. They follow the pipeline's settings and never a file's habits."""
    given = {"decimal": document.decimal or ".", "date_order": document.date_order}
    return Input("", constants(values), _Typed(given, lambda: block_of([], []), {}))


class _Typed(Spellings):
    def choose(
        self, setting: str, field: str, parsed: Numbers | Dates, cells: Text, vital: bool = True
    ) -> str:
        if self._given[setting] or parsed.evidence() or not parsed.in_doubt.any():
            return self._given[setting] or min(parsed.evidence(), default="dmy")
        value = quoted(cells[int(parsed.in_doubt.argmax())].as_py())
        raise Refusal(
            f"{value} can be read in two ways. Write it as 2026-04-03, or set the pipeline's "
            f"{SETTING_IN_WORDS[setting]}."
        )
