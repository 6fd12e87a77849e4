"""What whoever ran a file should know about it, though the run is done."""

from collections.abc import Iterator

from lookupsite.engine.formats.notes import Notes, merge_notes, notes_in_words
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.names import counted, quoted
from lookupsite.engine.plan import Plan
from lookupsite.engine.runner.reports import Report

_MOST_OF_A_KIND = 20


class Notices:
    """Takes the reports of a file's chunks, in order."""

    def __init__(self) -> None:
        self._notes: Notes = {}
        self._unreadable: Notes = {}
        self._absent: list[str] | None = None
        self._lacks_weight = True
        self._lines = 0

    def add(self, report: Report) -> None:
        merge_notes(self._notes, report.notes, self._lines)
        merge_notes(self._unreadable, report.unreadable, self._lines)
        if report.absent is not None:
            before = report.absent if self._absent is None else self._absent
            self._absent = [field for field in before if field in report.absent]
        self._lacks_weight &= report.lacks_weight
        self._lines += report.lines

    def in_words(self, plan: Plan, layout: Layout) -> Iterator[str]:
        if layout.skipped:
            place = "above the header" if layout.has_header else "at the top"
            were = "was" if layout.skipped == 1 else "were"
            yield f"{counted(layout.skipped, 'line')} {place} {were} skipped."
        if layout.records_path:
            yield f"The records are those in {quoted(layout.records_path)}."
        yield from notes_in_words(self._notes)
        yield from plan.notices
        for field in (self._absent or [])[:_MOST_OF_A_KIND]:
            yield f"No record had the field {quoted(field)}. Check its spelling, or add an alias."
        for problem, note in list(self._unreadable.items())[:_MOST_OF_A_KIND]:
            example = f"such as {quoted(note.text)} on line {note.line:,}"
            yield f"{problem} in {counted(note.count, 'record')}, {example}."
        if self._absent is not None and self._lacks_weight and (weight := plan.document.weight):
            problem = f"The file has no field {quoted(weight)} to weigh by"
            yield f"{problem}, so misses are ranked by rows."
