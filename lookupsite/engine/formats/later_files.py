"""Whether what held for a lookup's earlier files holds for this one."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import pyarrow.compute as pc
from msgspec.structs import replace

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Mask, Text
from lookupsite.engine.formats.blocks import Block
from lookupsite.engine.formats.options import NONE, Expected, FileOptions, Layout
from lookupsite.engine.formats.reader import first_block
from lookupsite.engine.formats.source import Source
from lookupsite.engine.formats.workbook.reader import is_cover, sheets_to_try
from lookupsite.engine.limits import Limits
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

_COMPARED_BYTES = 8 << 20


def with_fitting_quotes(
    source: Source, inspect: Callable[[FileOptions], Layout], usual: FileOptions, limits: Limits
) -> Layout:
    """The usual `quote` and `escape` would alter standard CSV, so the file must show their need."""

    def attempt(options: FileOptions) -> tuple[Layout, Block] | None:
        with suppress(Refusal):
            block = first_block(source, layout := inspect(options), limits, _COMPARED_BYTES)
            return None if block.rejects else (layout, block)
        return None

    standard = replace(usual, quote=None, escape=None)
    if (usual.quote != NONE and usual.escape != "\\") or not (guessed := attempt(standard)):
        return inspect(usual)
    if not guessed[0].delimiter or not (recalled := attempt(usual)):
        return guessed[0]
    if recalled[0].names != guessed[0].names:
        return guessed[0]
    if usual.quote == NONE:
        is_needed = _are_quotes_text(recalled[1], guessed[1])
    else:
        is_needed = any(_matches(cells, r'\\"').any() for cells in _columns(guessed[1]))
    return recalled[0] if is_needed else guessed[0]


def check_sheet_is_clear(
    source: Source,
    inspect: Callable[[str], Layout],
    layout: Layout,
    key: Sequence[str],
    fits: Callable[[Sequence[str]], bool],
) -> None:
    """A sheet that was never chosen is not recorded, and another year's has the same columns."""
    names, rivals = sheets_to_try(source, None), []
    for number, name in enumerate(names):
        with suppress(Refusal):
            other = inspect(name)
            # An earlier sheet with the key may be the one that was read, less a column.
            is_earlier = key and number < names.index(layout.sheet or "")
            is_enough = Expected.columns(key).is_met_by if is_earlier else fits
            if name == layout.sheet or (
                is_enough(other.names) and not is_cover(source, other, [layout])
            ):
                rivals.append(name)
    if len(rivals) > 1:
        raise Refusal(
            f"The lookup's rows could be in the sheet {' or '.join(map(quoted, rivals[:5]))}. "
            "Set the sheet; it is remembered for later files.",
            "sheet",
            sheets=layout.sheets,
        )


def _are_quotes_text(literal: Block, standard: Block) -> bool:
    """The same rows, read with no quoting and with it."""
    columns = _columns(literal)
    if literal.size != standard.size:  # a cell of several lines leaves short rows
        return bool(arrays.lengths(columns[-1]).all()) and len(columns) > 1
    if any(_matches(cells, r'^[^"]+"').any() for cells in columns):
        return True  # a program that quotes cells would have quoted that one
    enclosed = [_matches(cells, '^"') for cells in columns]
    is_doubled = any(_matches(cells, '""').any() for cells in columns)
    if (
        is_doubled
        or any(each.all() for each in enclosed)
        or not any(each.any() for each in enclosed)
    ):
        return False
    raise Refusal(
        "Quotes were plain text in earlier files, but here they may enclose cells. "
        'Set quote to none, or to ".',
        "quote",
    )


def _columns(block: Block) -> list[Text]:
    return [block.cells(name) for name in block.names]


def _matches(cells: Text, pattern: str) -> Mask:
    return arrays.to_mask(pc.match_substring_regex(cells, pattern))
