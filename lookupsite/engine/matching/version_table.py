"""The tables that a plan's rules look in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from lookupsite.engine.documents.document import LookupRule, Rule
from lookupsite.engine.names import find_name, quoted, suggest_name
from lookupsite.engine.tables.table import Table
from lookupsite.errors import Refusal


@dataclass(frozen=True)
class VersionTable:
    name: str
    number: int
    table: Table

    def __str__(self) -> str:
        return f"version {self.number} of {quoted(self.name)}"

    def column(self, wanted: str) -> str:
        if (name := find_name(wanted, self.table.names)) is None:
            nearest = suggest_name(wanted, self.table.names)
            raise Refusal(f"There is no column {quoted(wanted)} in {self}. {nearest}", "no_column")
        return name


Tables: TypeAlias = Callable[[LookupRule], VersionTable]


@contextmanager
def naming_rule(rule: Rule, number: int) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        details = {"path": f"rules[{number}]", "rule": rule.name} | refusal.details
        message = f"Rule {quoted(rule.name)}: {refusal.message}"
        raise Refusal(message, refusal.code, **details) from None
