"""Detecting a workbook, and choosing its sheet."""

from collections.abc import Callable, Iterable
from functools import partial

from msgspec.structs import replace

from lookupsite.engine.formats.archives import compression_of
from lookupsite.engine.formats.base import Reader
from lookupsite.engine.formats.headers import best_header, empty_file
from lookupsite.engine.formats.options import Expected, FileOptions, Layout
from lookupsite.engine.formats.source import Source
from lookupsite.engine.formats.workbook.package import members_of
from lookupsite.engine.formats.workbook.reader import (
    inspect_sheet,
    is_cover,
    is_short,
    read_workbook,
    sheets_to_try,
    with_footer,
)
from lookupsite.engine.limits import Limits
from lookupsite.errors import Refusal

_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


class WorkbookReader(Reader):
    signatures = (b"\xd0\xcf\x11\xe0",)  # of .xls; the others are zip archives
    read = staticmethod(read_workbook)

    def detect(self, source: Source, start: bytes) -> bool:
        if compression_of(start) != "zip":
            return super().detect(source, start)
        return any(member.filename in _PARTS for member in members_of(source))

    def inspect(
        self,
        source: Source,
        layout: Layout,
        options: FileOptions,
        limits: Limits,
        expected: Expected,
    ) -> Layout:
        limits.check_workbook(source.size, sum(member.file_size for member in members_of(source)))
        inspect = partial(inspect_sheet, source, layout, limits)
        sheets = (replace(options, sheet=name) for name in sheets_to_try(source, options.sheet))
        return with_footer(source, _best_sheet(source, inspect, sheets, expected), options)


def _best_sheet(
    source: Source,
    inspect: Callable[[FileOptions], Layout],
    sheets: Iterable[FileOptions],
    expected: Expected,
) -> Layout:
    """The first that has what is expected, and is not a cover."""
    found: list[Layout] = []
    refusals = []
    for options in sheets:
        try:
            found.append(layout := best_header(inspect(options), inspect, options, expected))
        except Refusal as refusal:
            if refusal.code != "empty" and not any(expected.is_met_by(f.names) for f in found):
                raise
            refusals.append(refusal)
            continue
        if expected.is_met_by(layout.names) and not is_short(source, layout):
            break
    if not found:
        raise refusals[0] if refusals else empty_file(FileOptions())
    return max(
        found, key=lambda each: (expected.count_in(each.names), not is_cover(source, each, found))
    )
