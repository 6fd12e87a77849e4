"""The fields that rules name."""

from collections.abc import Iterable, Iterator

from lookupsite.tabular.names import find_name
from lookupsite.tabular.options import Expected
from rules.engine.document import Document, ExtractRule, Filter, LookupRule, Rule, SetRule


def fields_used(rule: Rule) -> list[str]:
    """Those that the rule itself reads, apart from its filter."""
    match rule:
        case LookupRule():
            return [match.field for match in rule.match if match.field]
        case ExtractRule():
            return [rule.source]
        case SetRule():
            return rule.template[1]
    return []


def fields_written(rules: Iterable[Rule]) -> Iterator[str]:
    for rule in rules:
        if isinstance(rule, LookupRule):
            yield from (output.field for output in rule.output)
        elif isinstance(rule, ExtractRule | SetRule):
            yield rule.field


def input_fields(document: Document) -> list[str]:
    """Those that a record must bring, since no earlier rule writes them."""
    needed, written = list(fields_tested(document.when)), set[str]()
    for rule in (rule for rule in document.rules if rule.enabled):
        read = [*fields_used(rule), *fields_tested(rule.when)]
        needed += [field for field in read if field not in written]
        written.update(fields_written([rule]))
    return list(dict.fromkeys(needed))


def fields_tested(when: Filter | None) -> Iterator[str]:
    if when and when.field:
        yield when.field
    elif when:
        for member in when.all or when.any or ():
            yield from fields_tested(member)


def aliases_of(document: Document, field: str) -> list[str]:
    aliases = document.aliases
    return aliases.get(find_name(field, list(aliases)) or "", []) if aliases else []


def expected_by(document: Document, fields: Iterable[str]) -> Expected:
    return Expected([[field, *aliases_of(document, field)] for field in fields])
