"""Indexes. A small table gets them within the request, and a large one from a worker."""

from collections.abc import Callable
from typing import NoReturn

from django.conf import settings

from lookupsite.engine.documents.document import LookupRule
from lookupsite.engine.matching.version_table import Tables, VersionTable
from lookupsite.engine.plan import compile_plan
from lookupsite.engine.tables.table import Index, Table
from lookupsite.errors import Refusal
from rules.models import Snapshot
from rules.services.plans import tables_of


class NotIndexed(Exception):
    """A rule needs an index that would take too long to build within a request."""


class _AsIndexed(Table):
    """A table that uses the indexes it has, and builds no more."""

    def __init__(self, table: Table) -> None:
        columns, cells = list(table.columns.values()), list(table.cells.values())
        super().__init__(columns, cells, table.empty_values)
        self._table = table

    def index(self, depends_on: object, build: Callable[[], Index]) -> Index:
        return self._table.index(depends_on, _too_slow)


def waiting_rules(snapshot: Snapshot) -> set[int]:
    """Index what is quick to index, and give the positions of the rules that must wait."""
    tables, waiting = quick_tables(snapshot), set()
    for position, rule in enumerate(snapshot.document.rules):
        if isinstance(rule, LookupRule) and not snapshot.version_of(rule):
            continue
        try:
            compile_plan(snapshot.with_rules([rule]).document, tables)
        except NotIndexed:
            waiting.add(position)
        except Refusal as refusal:
            refusal.details["path"] = f"rules[{position}]"
            raise
    return waiting


def quick_tables(snapshot: Snapshot) -> Tables:
    tables = tables_of(snapshot)

    def table_for(rule: LookupRule) -> VersionTable:
        found = tables(rule)
        if found.table.size <= settings.QUICK_INDEX_ROWS:
            return found
        return VersionTable(found.name, found.number, _AsIndexed(found.table))

    return table_for


def _too_slow() -> NoReturn:
    raise NotIndexed
