"""Checking a document against the tenant's lookups and members, before it is saved or previewed."""

from dataclasses import dataclass
from typing import Any

from django.conf import settings
from msgspec.structs import replace

from enrichment.models import Lookup
from enrichment.services.lookups import find_lookup
from lookupsite.engine.documents.document import Document, LookupRule, Rule, to_data
from lookupsite.engine.documents.parser import parse_document
from lookupsite.engine.documents.yaml import plain_document
from lookupsite.engine.names import quoted
from lookupsite.engine.plan import resolve_document
from lookupsite.errors import Refusal
from lookupsite.tenants.models import Member
from rules.models import Pipeline, Snapshot
from rules.services.plans import link, tables_of

Linked = tuple[Rule, Lookup | None]


@dataclass(frozen=True)
class Checked:
    snapshot: Snapshot
    lookups: list[Lookup | None]  # one for each rule


def read_document(data: Any) -> Document:
    data = to_data(data) if isinstance(data, Document) else data
    document = parse_document(plain_document(data), settings.MAX_RULES, settings.MAX_FILTER_DEPTH)
    if not (name := document.name.strip()):
        raise Refusal("The pipeline's name is blank. Give it one.", path="name")
    return replace(document, name=name)


def read_rule(data: Any) -> Rule:
    return read_document({"name": "Draft", "rules": [data]}).rules[0]


def check(document: Document, pipeline: Pipeline | None) -> Checked:
    """Resolve the rules that are new or changed.

    The others stay as they are, even if their lookup has gone: so a pipeline with two broken
    rules can be fixed one rule at a time.
    """
    before = _linked_rules(pipeline)
    found: dict[str, Lookup] = {}
    linked = [(rule, _lookup_for(rule, before, found)) for rule in document.rules]
    lookups = [lookup for _, lookup in linked]
    changed = [not _is_kept(rule, lookup, before) for rule, lookup in linked]
    to_resolve = [replace(r, enabled=on) for r, on in zip(document.rules, changed, strict=True)]
    changes = link(replace(document, rules=to_resolve), lookups)
    resolved = resolve_document(changes.document, tables_of(changes))
    rules = [
        replace(new, enabled=old.enabled)
        for new, old in zip(resolved.rules, document.rules, strict=True)
    ]
    notify = _members(document.notify, pipeline.document.notify if pipeline else [])
    return Checked(link(replace(resolved, rules=rules, notify=notify), lookups), lookups)


def _linked_rules(pipeline: Pipeline | None) -> list[Linked]:
    if pipeline is None:
        return []
    rows = pipeline.rules.select_related("lookup")
    return list(zip(pipeline.document.rules, (row.lookup for row in rows), strict=False))


def _is_kept(rule: Rule, lookup: Lookup | None, before: list[Linked]) -> bool:
    return any(_is_same(rule, old) and old_lookup == lookup for old, old_lookup in before)


def _is_same(rule: Rule, old: Rule) -> bool:
    """Switching a rule off is no change, but switching it on is."""
    return rule.name == old.name and old in (rule, replace(rule, enabled=True))


def _lookup_for(rule: Rule, before: list[Linked], found: dict[str, Lookup]) -> Lookup | None:
    if not isinstance(rule, LookupRule):
        return None
    if rule.lookup not in found:
        try:
            found[rule.lookup] = find_lookup(rule.lookup)
        except Refusal as refusal:
            for old, gone in before:
                if _is_same(rule, old) and (gone is None or gone.removed_at):
                    return gone
            message = f"Rule {quoted(rule.name)}: {refusal.message}"
            raise Refusal(message, refusal.code, **refusal.details) from None
    return found[rule.lookup]


def _members(emails: list[str], already: list[str]) -> list[str]:
    """Someone who has since left may stay in the list. They get no mail."""
    wanted = list(dict.fromkeys(email.strip().lower() for email in emails))
    known = {*already, *Member.objects.values_list("user__email", flat=True)}
    for email in wanted:
        if email not in known:
            raise Refusal(
                f"notify: {quoted(email)} is not a member of this tenant. Invite them first, or "
                "leave them out.",
                path="notify",
            )
    return wanted
