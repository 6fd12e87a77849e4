"""From snapshots to the engine's plans, which each process keeps."""

from functools import lru_cache

from enrichment.models import LookupVersion
from enrichment.stored import table_of
from lookupsite.errors import Refusal
from lookupsite.tabular.names import quoted
from rules.engine.document import LookupRule
from rules.engine.plan import Plan, compile_plan
from rules.engine.tables import Tables, VersionTable
from rules.models import Pipeline
from rules.snapshots import Snapshot


def plan_of(snapshot: Snapshot) -> Plan:
    """Builds any index that is missing, which is slow on a large table."""
    return plan_of_text(snapshot.dumps())


def current_plan(pipeline: Pipeline) -> Plan:
    return plan_of(pipeline.take_snapshot())


@lru_cache(maxsize=64)
def plan_of_text(text: str) -> Plan:
    """Versions are immutable and the text names them by id, so a kept plan is never out of date."""
    snapshot = Snapshot.loads(text)
    return compile_plan(snapshot.document, tables_of(snapshot))


def tables_of(snapshot: Snapshot, *unsaved: LookupVersion) -> Tables:
    """`unsaved` are versions being built, whose rows in the database do not name a table yet."""
    versions = LookupVersion.objects.in_bulk([used.version_id for used in snapshot.versions])
    versions |= {version.id: version for version in unsaved}

    def table_for(rule: LookupRule) -> VersionTable:
        used = snapshot.version_of(rule)
        if used is None or used.version_id not in versions:
            raise Refusal(
                f"Its version of {quoted(rule.lookup)} has been removed. Use today's rules and "
                "versions instead.",
                "version_gone",
            )
        return VersionTable(used.lookup, used.number, table_of(versions[used.version_id]))

    return table_for
