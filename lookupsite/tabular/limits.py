"""What a file may be. Sites pass their own settings in."""

from dataclasses import dataclass

from lookupsite.errors import Refusal


@dataclass(frozen=True)
class Limits:
    file_bytes: int = 100 << 30  # after unpacking
    columns: int = 2000
    cell_bytes: int = 1 << 20
    record_bytes: int = 64 << 20
    workbook_bytes: int = 200 << 20
    json_depth: int = 64
    # A guess among few encodings is far more often right than one among all.
    encodings: tuple[str, ...] = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252")

    def check_file(self, size: int) -> None:
        if size > self.file_bytes:
            raise Refusal(
                f"The file is over the size limit of {spell_size(self.file_bytes)}, counted after "
                "unpacking. Split it into smaller files.",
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
            line, f"A cell is over the limit of {spell_size(self.cell_bytes)}. Shorten it.", "limit"
        )

    def oversized_record(self, line: int) -> "LineFault":
        size = spell_size(self.record_bytes)
        return LineFault(line, f"A record is over the limit of {size}. Shorten it.", "limit")

    def too_deep(self, line: int) -> "LineFault":
        problem = f"The JSON is nested deeper than the limit of {self.json_depth} levels."
        return LineFault(line, f"{problem} Flatten it.", "limit")


class LineFault(Refusal):
    """A refusal that names a line. A chunk counts from its own start, and is corrected later."""

    def __init__(self, line: int, problem: str, code: str = "unreadable") -> None:
        super().__init__(f"Line {line}: {problem}", code, line=line)
        self.line, self.problem = line, problem


def damaged(kind: str, error: Exception) -> Refusal:
    return Refusal(
        f"The {kind} is cut off or damaged ({str(error).strip()[:200]}). Save it again.",
        "unreadable",
    )


def spell_size(size: int) -> str:
    for unit, name in ((1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "KB")):
        if size >= unit:
            return f"{size / unit:.4g} {name}"
    return f"{size} bytes"
