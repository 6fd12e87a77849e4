"""What a file may be. Sites pass their own settings in."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lookupsite.errors import Refusal

# Of any amount, and of each step of a formula.
MOST_WHOLE_DIGITS, MOST_PLACES = 38, 76
_UNZIPPED_FACTOR = 10  # honest workbooks stay below it at the size limit
# Unicode, and the code pages in which Windows saves text.
ENCODINGS = (
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1250", "cp1251", "cp1253"),
    *("cp1254", "cp1255", "cp1256", "cp1257", "cp1258", "cp874", "cp932", "gb18030", "cp949"),
    "big5hkscs",
)


@dataclass(frozen=True)
class Limits:
    file_bytes: int = 100 << 30  # after unpacking
    columns: int = 2000
    cell_bytes: int = 1 << 20
    record_bytes: int = 64 << 20
    workbook_bytes: int = 200 << 20
    json_depth: int = 64
    encodings: tuple[str, ...] = ENCODINGS  # that are guessed among

    def check_file(self, size: int) -> None:
        if size > self.file_bytes:
            raise Refusal(
                f"The file is over the size limit of {format_size(self.file_bytes)}, counted after "
                "unpacking. Split it into smaller files.",
                "limit",
            )

    def check_workbook(self, size: int, unzipped: int = 0) -> None:
        if size > self.workbook_bytes or unzipped > _UNZIPPED_FACTOR * self.workbook_bytes:
            raise Refusal(
                f"The workbook is over the size limit of {format_size(self.workbook_bytes)}, or of "
                f"{format_size(_UNZIPPED_FACTOR * self.workbook_bytes)} unpacked. Save it as CSV.",
                "limit",
            )

    def check_columns(self, count: int) -> None:
        if count > self.columns:
            raise Refusal(
                f"The file has {count:,} columns, over the limit of {self.columns:,} columns. "
                "Leave out the ones that are not needed.",
                "limit",
            )

    def oversized_cell(self, line: int) -> "LineFault":
        return LineFault(
            line,
            f"A cell is over the limit of {format_size(self.cell_bytes)}. Shorten it.",
            "limit",
        )

    def oversized_record(self, line: int) -> "LineFault":
        size = format_size(self.record_bytes)
        return LineFault(line, f"A record is over the limit of {size}. Shorten it.", "limit")

    def too_deep(self, line: int) -> "LineFault":
        problem = f"The JSON is nested deeper than the limit of {self.json_depth} levels."
        return LineFault(line, f"{problem} Flatten it.", "limit")


class LineFault(Refusal):
    """A refusal that names a line. A chunk counts from its own start, and is corrected later."""

    def __init__(self, line: int, problem: str, code: str = "unreadable") -> None:
        super().__init__(f"Line {line}: {problem}", code, line=line)
        self.line, self.problem = line, problem


@contextmanager
def refusing_damage(kind: str, errors: tuple[type[BaseException], ...]) -> Iterator[None]:
    """Libraries raise many kinds of error for a broken file."""
    try:
        yield
    except errors as error:
        if isinstance(error, MemoryError) or _is_the_systems(error):
            raise
        cause = str(error).strip()[:200]
        message = f"The {kind} is cut off or damaged ({cause}). Save it again."
        # zstd says so of a window that is larger than its default, as from `--long=31`.
        if isinstance(error, NotImplementedError) or "requires too much memory" in cause:
            message = (
                f"The {kind} uses a feature that cannot be read, or is damaged ({cause}). "
                "Save it again without that feature, or send plain CSV."
            )
        raise Refusal(message, "unreadable") from None


def _is_the_systems(error: BaseException) -> bool:
    """Whether the disk or the network is to blame. A seek to a negative offset gives EINVAL."""
    is_numbered = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
    return is_numbered or isinstance(error, ConnectionError | TimeoutError)


def format_size(size: int) -> str:
    for unit, name in ((1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "KB")):
        if size >= unit:
            return f"{size / unit:.4g} {name}"
    return f"{size} bytes"
