"""The parts of a lookup's file: several files, a folder, a manifest or an archive of tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from lookupsite.engine.formats.file_sets import opened_parts
from lookupsite.engine.formats.joining import first_spellings, layouts_of, respelled
from lookupsite.engine.formats.manifests import RowCount
from lookupsite.engine.formats.options import Expected, FileOptions, Layout
from lookupsite.engine.formats.reader import inspect_file
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.tables.columns import inspect_for_lookup
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.errors import Refusal


@dataclass(frozen=True)
class LookupParts:
    sources: Sequence[Source]
    layouts: dict[int, Layout]  # of those that are not empty, by number
    row_counts: Sequence[RowCount] = ()

    def label_of(self, number: int) -> str:
        """The part's name, where a message must say which part it means."""
        return self.sources[number].name if len(self.sources) > 1 else ""


@contextmanager
def lookup_parts(
    given: Sequence[Source],
    spec: ImportSpec,
    usual: FileOptions,
    known: Sequence[str],
    limits: Limits,
) -> Iterator[LookupParts]:
    def inspect(source: Source) -> Layout:
        if spec.template:
            return inspect_file(
                source, spec.options, limits, Expected.columns(spec.template.headers)
            )
        return inspect_for_lookup(source, spec.options, usual, spec.key, known, limits)

    member = spec.options.member or usual.member
    with opened_parts(given, member, limits) as (sources, row_counts):
        found = layouts_of(sources, inspect)
        spellings = first_spellings(found, {})
        layouts = {n: respelled(layout, spellings) for n, layout in enumerate(found) if layout}
        are_alike = len({frozenset(each.names) for each in layouts.values()}) == 1
        if len(given) == 1 and not (are_alike or member or row_counts):
            inspect(given[0])  # an archive of different tables, so this asks which one is meant
        if spec.mode == "update" and not are_alike:
            raise Refusal(
                "The parts of an update must have the same columns, or the cells that one lacks "
                "would be emptied. Send them one at a time."
            )
        yield LookupParts(sources, layouts, row_counts)
