"""Checking a document against its tables, and filling in what it left open."""

from msgspec.structs import replace

from lookupsite.engine.documents.document import Document
from lookupsite.engine.matching.version_table import Tables, naming_rule
from lookupsite.engine.steps.filters import compile_filter
from lookupsite.engine.steps.registry import STEPS


def resolve_document(document: Document, tables: Tables) -> Document:
    """The document as it is saved. A rule that is switched off may name a lookup that is gone."""
    if document.when:
        compile_filter(document.when, document)
    rules = []
    for number, rule in enumerate(document.rules):
        with naming_rule(rule, number):
            if rule.when:
                compile_filter(rule.when, document)
            rules.append(STEPS[type(rule)].resolve(rule, document, tables))
    return replace(document, rules=rules)
