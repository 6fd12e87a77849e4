"""Putting an earlier revision of a pipeline back."""

from msgspec.structs import replace

from enrichment.models import Lookup
from lookupsite.engine.documents.document import Document, LookupRule
from lookupsite.tenants.models import Member
from rules.models import Pipeline, Revision
from rules.services.pipelines import save_pipeline


def restore_revision(pipeline: Pipeline, revision: Revision) -> Pipeline:
    """Save its document again, as a new revision, with all the checks of any save."""
    note = f"restored revision {revision.number}"
    return save_pipeline(_as_of_today(revision), pipeline, note=note, if_unchanged=True)


def _as_of_today(revision: Revision) -> Document:
    """Rules follow lookups and columns that were renamed, and former members get no mail."""
    document = revision.document
    lookups = Lookup.objects.present().in_bulk(filter(None, revision.lookup_ids))
    rules = [
        _following(rule, lookups[id], revision)
        if isinstance(rule, LookupRule) and id in lookups
        else rule
        for rule, id in zip(document.rules, revision.lookup_ids, strict=True)
    ]
    members = set(Member.objects.values_list("user__email", flat=True))
    return replace(document, rules=rules, notify=[e for e in document.notify if e in members])


def _following(rule: LookupRule, lookup: Lookup, revision: Revision) -> LookupRule:
    now = {id: name for name, id in lookup.current.column_ids.items()}
    # Revisions that an upgrade made are older than any rename, when a column's name was its id.
    then = revision.column_ids.get(lookup.id) or {id: id for id in now}
    renames = {name: now[id] for name, id in then.items() if now.get(id, name) != name}
    if renames and rule.version is None:
        rule = rule.with_columns_renamed(renames)
    return replace(rule, lookup=lookup.name)
