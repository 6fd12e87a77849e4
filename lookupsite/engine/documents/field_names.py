"""Which fields the rules of a document read and write, and so which its input must bring."""

from collections.abc import Callable, Iterable, Iterator

from lookupsite.engine.documents.document import Document, Filter, LookupRule, Rule, SetRule
from lookupsite.engine.formats.json.paths import splits
from lookupsite.engine.formats.options import Expected
from lookupsite.engine.names import alike_names, find_name, loose


def fields_read(rule: Rule) -> list[str]:
    return [*rule.fields_used, *fields_tested(rule.when)]


def fields_written(rules: Iterable[Rule]) -> Iterator[str]:
    return (output.field for rule in rules for output in rule.outputs)


def input_fields(document: Document) -> list[str]:
    """Those that a record must bring, since no earlier rule writes them."""
    needed, written = list(fields_tested(document.when)), set[str]()
    for rule in (rule for rule in document.rules if rule.enabled):
        needed += [field for field in fields_read(rule) if field not in written]
        written.update(fields_written([rule]))
    return list(dict.fromkeys(needed))


def field_sources(
    rules: Iterable[Rule], written_by: Callable[[Rule], Iterable[str]]
) -> dict[tuple[str, str], str | None]:
    """For each rule's name and field that it reads, the name of the earlier rule that writes it."""
    sources: dict[tuple[str, str], str | None] = {}
    writers: dict[str, str] = {}
    for rule in (rule for rule in rules if rule.enabled):
        for field in fields_read(rule):
            names = map(loose, [field, *(parent for parent, _ in splits(field))])
            sources[rule.name, field] = next(filter(None, map(writers.get, names)), None)
        writers |= dict.fromkeys(map(loose, written_by(rule)), rule.name)
    return sources


def writer_of(document: Document, field: str) -> Rule | None:
    """A rule that would bring the field, and does not need the input to have it first."""
    if alike_names(field, fields_tested(document.when)):
        return None
    writers = (rule for rule in document.rules if alike_names(field, fields_written([rule])))
    return next((rule for rule in writers if not alike_names(field, fields_read(rule))), None)


def fields_tested(when: Filter | None) -> Iterator[str]:
    if when and when.field:
        yield when.field
    elif when:
        for member in when.all or when.any or ():
            yield from fields_tested(member)


def is_optional(document: Document, field: str) -> bool:
    return bool(alike_names(field, document.optional_fields))


def aliases_of(document: Document, field: str) -> list[str]:
    aliases = document.aliases
    return aliases.get(find_name(field, list(aliases)) or "", []) if aliases else []


def expected_by(document: Document, fields: Iterable[str]) -> Expected:
    return Expected([[field, *aliases_of(document, field)] for field in fields])


def is_read(document: Document, field: str) -> bool:
    """Whether anything but the result takes its value."""
    names = [name for rule in document.rules if rule.enabled for name in fields_read(rule)]
    names += [*document.types, *(document.totals.sum if document.totals else ())]
    return bool(alike_names(field, [*names, *filter(None, [document.weight])]))


def is_amount(document: Document, field: str) -> bool:
    """Whether a formula, a split or the totals work with it, or it has the type number."""
    amounts = [name for name, type_ in document.types.items() if type_ == "number"]
    amounts += document.totals.sum if document.totals else ()
    for rule in (rule for rule in document.rules if rule.enabled):
        if isinstance(rule, SetRule) and rule.formula:
            amounts += rule.fields_used
        elif isinstance(rule, LookupRule):
            amounts += [*rule.amounts, *filter(None, [rule.share_by])]
    return bool(alike_names(field, amounts))
