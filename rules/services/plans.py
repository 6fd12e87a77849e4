"""Snapshots of a pipeline, the plans that each process compiles from them, and their indexes."""

from collections.abc import Callable, Sequence
from typing import NoReturn

from django.conf import settings
from msgspec.structs import replace

from enrichment.models import Lookup, LookupVersion
from enrichment.services.lookups import find_version
from enrichment.services.storage import table_of
from lookupsite.engine.documents.document import Document, LookupRule, Rule
from lookupsite.engine.matching.version_table import Tables, VersionTable
from lookupsite.engine.names import quoted
from lookupsite.engine.plan import Plan, compile_plan
from lookupsite.engine.tables.cache import TableCache
from lookupsite.engine.tables.table import Index, Table
from lookupsite.errors import Refusal
from rules.models import Pipeline, Snapshot, UsedVersion


def link(document: Document, lookups: Sequence[Lookup | None]) -> Snapshot:
    """The document under today's names and versions of `lookups`, which has one for each rule."""
    rules: list[Rule] = []
    versions: dict[tuple[str, int | None], UsedVersion] = {}
    # A lookup may be renamed to a removed one's name. It does not inherit that one's rules.
    taken = {lookup.name for lookup in lookups if lookup and not lookup.removed_at}
    for rule, lookup in zip(document.rules, lookups, strict=True):
        if isinstance(rule, LookupRule) and lookup and not lookup.removed_at:
            rule = replace(rule, lookup=lookup.name)
            if rule.enabled and (lookup.id, rule.version) not in versions:
                version = find_version(lookup, rule.version)
                versions[lookup.id, rule.version] = UsedVersion(
                    lookup.id, lookup.name, version.id, version.number, rule.version is not None
                )
        elif isinstance(rule, LookupRule) and rule.lookup in taken:
            rule = replace(rule, lookup=f"{rule.lookup[:190]} (removed)")
        rules.append(rule)
    return Snapshot(replace(document, rules=rules), list(versions.values()))


def plan_of(snapshot: Snapshot) -> Plan:
    """Builds any index that is missing, which is slow on a large table."""
    # A plan that this process has kept would outlive a version that was deleted for good.
    wanted = [used.version_id for used in snapshot.versions]
    stored = set(LookupVersion.objects.filter(id__in=wanted).values_list("id", flat=True))
    for used in snapshot.versions:
        if used.version_id not in stored:
            raise _version_gone(used.lookup)
    return plan_of_text(snapshot.dumps())


def current_plan(pipeline: Pipeline) -> Plan:
    return plan_of(pipeline.take_snapshot())


def _compile(text: str) -> Plan:
    """Versions are immutable and the text names them by id, so a kept plan is never out of date."""
    snapshot = Snapshot.loads(text)
    return compile_plan(snapshot.document, tables_of(snapshot))


def tables_in(plan: Plan) -> list[Table]:
    versions = (getattr(stage.step, "version", None) for stage in plan.stages)
    return [version.table for version in versions if version]


plan_of_text = TableCache(_compile, tables_in, size=64)


def tables_of(snapshot: Snapshot, *unsaved: LookupVersion) -> Tables:
    """`unsaved` are versions being built, whose rows in the database do not name a table yet."""
    versions = LookupVersion.objects.in_bulk([used.version_id for used in snapshot.versions])
    versions |= {version.id: version for version in unsaved}

    def table_for(rule: LookupRule) -> VersionTable:
        used = snapshot.version_of(rule)
        if used is None or used.version_id not in versions:
            raise _version_gone(rule.lookup)
        return VersionTable(used.lookup, used.number, table_of(versions[used.version_id]))

    return table_for


def _version_gone(lookup: str) -> Refusal:
    problem = f"The version of {quoted(lookup)} that was used has been removed."
    return Refusal(f"{problem} Use today's rules and versions instead.", "version_gone")


# A small table gets its indexes within the request, and a large one from a worker.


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
