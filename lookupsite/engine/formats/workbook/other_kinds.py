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
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import python_calamine as calamine

from lookupsite.engine.columns.column import pool
from lookupsite.engine.formats.source import Source
from lookupsite.engine.formats.workbook.sheets import EMPTY, Sheet, Tab, Workbook, make_sheet
from lookupsite.engine.formats.workbook.values import column_from

_SECONDS = 300
_BATCH_CELLS = 200_000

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
        sheet = book.get_sheet_by_name(sys.argv[4], load_merged_cells=True)
        merged = sheet.merged_cell_ranges
        print(max(held() - before, 0))
except MemoryError:
    os.abort()
except BaseException:
    pass
"""


class CalamineWorkbook(Workbook):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._try_loading()
        with source.open() as file:
            self._book = calamine.CalamineWorkbook.from_filelike(file)
        cells, visible = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
        described = self._book.sheets_metadata
        self.tabs = [Tab(s.name, s.typ == cells, s.visible == visible) for s in described]

    def load(self, name: str) -> Sheet:
        self._try_loading(name)
        sheet, merged = self._book.get_sheet_by_name(name, load_merged_cells=True), []
        with suppress(calamine.MergedCellsNotSupported):
            merged = [(*first, last[0]) for first, last in sheet.merged_cell_ranges or []]
        (top, left), pieces, codes, pooled = sheet.start or (0, 0), [EMPTY], [EMPTY.codes[:0]], 1
        # Calamine leaves out the empty columns at the left, but not the rows at the top.
        rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
        cells = chain.from_iterable(islice(rows, top, None))
        while sheet.start and (batch := list(islice(cells, _BATCH_CELLS))):
            pieces.append(values := column_from(batch))
            codes.append(values.codes + pooled)
            pooled += len(values.values)
        grid = np.concatenate(codes).reshape(sheet.height, sheet.width)
        return make_sheet(pool(pieces, grid), top, left, np.array(merged, np.int64).reshape(-1, 3))

    def _try_loading(self, *sheet: str) -> None:
        """Refuse the workbook if opening it, and perhaps one sheet, would take too much."""
        limits = [str(max(self.allowed - self.taken, 1)), str(_SECONDS)]
        command = [sys.executable, "-I", "-S", "-c", _TRIAL, ":".join(sys.path), *limits, *sheet]
        with self.source.open() as file, tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            trial = subprocess.run(command, stdin=copy, capture_output=True)
        if -trial.returncode in (signal.SIGABRT, signal.SIGKILL, signal.SIGXCPU):
            raise self.too_large()
        self.taken += int(trial.stdout or 0)
