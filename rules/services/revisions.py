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
    """Rules follow lookups that were renamed since, and members who have left get no mail."""
    document = revision.document
    lookups = Lookup.objects.present().filter(id__in=filter(None, revision.lookup_ids))
    names = dict(lookups.values_list("id", "name"))
    rules = [
        replace(rule, lookup=names.get(id, rule.lookup)) if isinstance(rule, LookupRule) else rule
        for rule, id in zip(document.rules, revision.lookup_ids, strict=True)
    ]
    members = set(Member.objects.values_list("user__email", flat=True))
    return replace(document, rules=rules, notify=[e for e in document.notify if e in members])
