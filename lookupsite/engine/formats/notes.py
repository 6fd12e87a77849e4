"""What a reader skipped or made up for, so that whoever sent the file can be told."""

from collections.abc import Iterator
from typing import TypeAlias

import msgspec

from lookupsite.engine.names import counted, quoted


class Note(msgspec.Struct, frozen=True, array_like=True):
    """How often something was met, and the first example."""

    count: int
    line: int = 0
    text: str = ""
    part: str = ""  # its name, where there are several

    @property
    def place(self) -> str:
        return f"line {self.line:,}" + f" of {quoted(self.part, 200)}" * bool(self.part)


Notes: TypeAlias = dict[str, Note]

COMMENTS, HEADERS, FOOTER, SHORT_ROWS = (
    "comment_lines",
    "repeated_headers",
    "footer_lines",
    "short_rows",
)
KEPT_TOTAL, OTHER_FILES = "kept_total", "other_files"
KEPT_HEADERS, KEPT_UNITS, MERGED_NUMBERS = "kept_headers", "kept_units", "merged_numbers"
BLANK_LINES = "blank_lines"
SKIPPED_LINES = (BLANK_LINES, COMMENTS, HEADERS, FOOTER)
_LONGEST_EXAMPLE = 200


def add_note(
    notes: Notes, kind: str, count: int, line: int = 0, text: str = "", part: str = ""
) -> None:
    if count:
        example = text.strip()[:_LONGEST_EXAMPLE].replace("\0", "\ufffd")
        first = notes.get(kind, Note(0, line, example, part))
        notes[kind] = Note(first.count + count, first.line, first.text, first.part)


def merge_notes(notes: Notes, more: Notes, lines_before: int = 0, part: str = "") -> None:
    for kind, note in more.items():
        add_note(notes, kind, note.count, note.line + lines_before, note.text, note.part or part)


def notes_in_words(notes: Notes) -> Iterator[str]:
    for kind, note in sorted(notes.items()):  # the order in which they were met depends on chunks
        were, example = "was" if note.count == 1 else "were", quoted(note.text)
        if note.part and kind in (FOOTER, KEPT_TOTAL, KEPT_UNITS):  # which have no line
            example += f", in {quoted(note.part, 200)}"
        first = f"{'on' if note.count == 1 else 'the first on'} {note.place}"
        yield {
            BLANK_LINES: f"{counted(note.count, 'blank line')} among the rows {were} skipped.",
            COMMENTS: f"{counted(note.count, 'comment line')} among the rows {were} skipped, "
            f"{first}: {example}. If such lines are records, set comment to none.",
            HEADERS: f"{counted(note.count, 'line')} repeating the header {were} skipped, {first}.",
            FOOTER: f"{counted(note.count, 'line')} at the end {were} skipped: {example}. "
            "To keep every line, set skip_footer to 0.",
            SHORT_ROWS: f"{counted(note.count, 'row')} had too few cells and {were} padded with "
            f"empty ones, {first}.",
            KEPT_TOTAL: f"{counted(note.count, 'row')} named like a total {were} kept among the "
            f"records: {example}. To leave out a total, take it out of the file, or set "
            "skip_footer if it is at the end.",
            KEPT_HEADERS: f"{counted(note.count, 'row')} of the columns' own names {were} kept "
            f"among the records, {first}. If files were joined there, send them separately.",
            KEPT_UNITS: f"The row under the header looks like units, and was kept among the "
            f"records: {example}. If it is no record, take it out of the file.",
            MERGED_NUMBERS: f"{counted(note.count, 'row')} took a number from a merged cell above, "
            f"{first}: {example}. In a sum, it counts once for each row.",
            OTHER_FILES: f"{counted(note.count, 'other file')} in the archive {were} passed over: "
            f"{note.text}.",
        }[kind]
