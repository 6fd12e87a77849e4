"""Trying a workbook in a process with little memory, before this one loads it.

Calamine holds a sheet as a full grid, with a copy of a shared string in each cell that uses it.
A tiny file can so take gigabytes, in any of its four formats, and Rust cannot be interrupted.
"""

import shutil
import signal
import subprocess
import sys
import tempfile

from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import format_size
from lookupsite.errors import Refusal

_LEAST_BYTES = 350 << 20
_TIMES_ITS_SIZE = 100  # an honest workbook takes about 30
_SECONDS = 300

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


def try_loading(source: Source, *sheet: str) -> None:
    """Refuse the workbook if opening it, and perhaps one sheet, would take too much."""
    allowed = max(_LEAST_BYTES, _TIMES_ITS_SIZE * source.size)
    taken = source.loaded.get("bytes in sheets", 0)
    assert isinstance(taken, int)
    limits = [str(max(allowed - taken, 1)), str(_SECONDS)]
    command = [sys.executable, "-I", "-S", "-c", _TRIAL, ":".join(sys.path), *limits, *sheet]
    with source.open() as file, tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        trial = subprocess.run(command, stdin=copy, capture_output=True)
    if -trial.returncode in (signal.SIGABRT, signal.SIGKILL, signal.SIGXCPU):
        raise Refusal(
            f"Reading the workbook would take over the limit of {format_size(allowed)} of memory. "
            "Delete stray cells far below or beside the table, or save the sheet as CSV.",
            "limit",
        )
    source.loaded["bytes in sheets"] = taken + int(trial.stdout or 0)
