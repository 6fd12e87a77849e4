"""Loading the sheets of XLS, XLSB and ODS files with Calamine.

It holds a sheet as a full grid, with a copy of a shared string in each cell that uses it, and Rust
cannot be interrupted. So each step is first tried in a process with little memory.
"""

import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow.compute as pc
import python_calamine as calamine
from xlsxwriter.utility import xl_rowcol_to_cell

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.column import pool
from lookupsite.engine.formats.source import Source
from lookupsite.engine.formats.workbook.binary_styles import xls_styles, xlsb_styles
from lookupsite.engine.formats.workbook.ods_styles import ods_styles
from lookupsite.engine.formats.workbook.package import members_of
from lookupsite.engine.formats.workbook.sheets import EMPTY, Sheet, Tab, Workbook, make_sheet
from lookupsite.engine.formats.workbook.styles import SheetStyles
from lookupsite.engine.formats.workbook.values import column_from
from lookupsite.errors import Refusal

_SECONDS = 300
_BATCH_CELLS = 200_000
_STEP_BYTES = 32  # what a record or an element of the file counts for, even an empty cell's

# It prints how much its sheet took. Damage is left for the real reading to describe.
_TRIAL = """
import os, resource, sys
sys.path[:] = sys.argv[1].split(os.pathsep)
import python_calamine as calamine
def held():
    if not os.path.exists("/proc/self/statm"):
        return 0
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
for limit, most in zip(("DATA", "CPU", "CORE"), (*sys.argv[2:4], 0)):
    try:
        resource.setrlimit(getattr(resource, f"RLIMIT_{limit}"), (int(most),) * 2)
    except (OSError, ValueError):
        pass
try:
    book = calamine.CalamineWorkbook.from_filelike(sys.stdin.buffer)
    if sys.argv[4:]:
        before = held()
        sheet = book.get_sheet_by_name(sys.argv[4], load_merged_cells=bool(sys.argv[5]))
        merged = sys.argv[5] and sheet.merged_cell_ranges
        print(max(held() - before, 0))
except MemoryError:
    os.abort()
except BaseException:
    pass
"""


class CalamineWorkbook(Workbook):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._paths, self._steps = {each.filename for each in members_of(source)}, 0
        self._is_ods = "content.xml" in self._paths  # whose merged cells Calamine refuses to load
        self._try_loading()
        with source.open() as file:
            self._book = calamine.CalamineWorkbook.from_filelike(file)
        cells, visible = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
        described = self._book.sheets_metadata
        self.tabs = [Tab(s.name, s.typ == cells, s.visible == visible) for s in described]

    def load(self, name: str) -> Sheet:
        self._try_loading(name, "merged" * (not self._is_ods))
        sheet = self._book.get_sheet_by_name(name, load_merged_cells=not self._is_ods)
        ranges = [] if self._is_ods else sheet.merged_cell_ranges
        (top, left), pieces, codes, pooled = sheet.start or (0, 0), [EMPTY], [EMPTY.codes[:0]], 1
        # Calamine leaves out the empty columns at the left, but not the rows at the top.
        rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
        cells = chain.from_iterable(islice(rows, top, None))
        while sheet.start and (batch := list(islice(cells, _BATCH_CELLS))):
            pieces.append(values := column_from(batch))
            codes.append(values.codes + pooled)
            pooled += len(values.values)
        grid = np.concatenate(codes).reshape(sheet.height, sheet.width)
        read = pool(pieces, grid)
        is_time = arrays.to_mask(pc.match_substring_regex(read.values, r"^\d\d:\d\d:\d\d"))
        styles = self._styles_of(name, with_signs=bool(is_time.any()))
        for row, column in styles.negatives:  # of such a date, Calamine keeps only the time
            if is_time[grid[row - top, column - left]]:
                problem = f"Cell {xl_rowcol_to_cell(row, column)} has a date before 1900"
                fix = "Save the workbook as XLSX or ODS."
                raise Refusal(f"{problem}, which cannot be read from XLS. {fix}", "unreadable")
        merged = styles.merged or [(*first, last[0]) for first, last in ranges]
        shown = styles.apply(read, top, left)
        return make_sheet(shown, top, left, np.array(merged, np.int64).reshape(-1, 3))

    def _styles_of(self, name: str, with_signs: bool) -> SheetStyles:
        tab, self._steps = [each.name for each in self.tabs].index(name), 0
        if not self._paths:
            return xls_styles(self.source, tab, self._step, with_signs)
        if "xl/workbook.bin" in self._paths:
            return xlsb_styles(self.source, tab, self._step)
        return (self._is_ods and self._ods_styles.get(name)) or SheetStyles()

    @cached_property
    def _ods_styles(self) -> dict[str, SheetStyles]:
        return ods_styles(self.source, self._step)

    def _step(self) -> None:
        self._steps += 1
        if self._steps * _STEP_BYTES > self.allowed:
            raise self.too_large()

    def _try_loading(self, *sheet: str) -> None:
        """Refuse the workbook if opening it, and perhaps one sheet, would take too much.

        A sheet is given by its name, and then any text if its merged cells are wanted.
        """
        limits = [str(max(self.allowed - self.taken, 1)), str(_SECONDS)]
        command = [sys.executable, "-I", "-S", "-c", _TRIAL, ":".join(sys.path), *limits, *sheet]
        with self.source.open() as file, tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            trial = subprocess.run(command, stdin=copy, capture_output=True)
        if -trial.returncode in (signal.SIGABRT, signal.SIGKILL, signal.SIGXCPU):
            raise self.too_large()
        self.taken += int(trial.stdout or 0)
