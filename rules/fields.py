"""The fields that rules name."""

import re
from collections.abc import Iterable, Iterator

from rules.engine.document import Document, ExtractRule, Filter, LookupRule, Rule, SetRule, as_text


def fields_read(rule: Rule) -> list[str]:
    read: list[str] = []
    match rule:
        case LookupRule():
            read = [match.field for match in rule.match if match.field]
        case ExtractRule():
            read = [rule.source]
        case SetRule():
            read = re.findall(r"\{([^{}]+)\}", as_text(rule.value))
    return list(dict.fromkeys([*read, *_tested(rule.when)]))


def fields_written(rules: Iterable[Rule]) -> Iterator[str]:
    for rule in rules:
        if isinstance(rule, LookupRule):
            yield from (output.field for output in rule.output)
        elif isinstance(rule, ExtractRule | SetRule):
            yield rule.field


def input_fields(document: Document) -> list[str]:
    """Those that a record must bring, since no earlier rule writes them."""
    needed, written = list(_tested(document.when)), set[str]()
    for rule in document.rules:
        needed += [field for field in fields_read(rule) if field not in written]
        written.update(fields_written([rule]))
    return list(dict.fromkeys(needed))


def _tested(when: Filter | None) -> Iterator[str]:
    if when and when.field:
        yield when.field
    elif when:
        for member in when.all or when.any or ():
            yield from _tested(member)
