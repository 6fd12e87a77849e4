"""What higher apps add to this one, from their `AppConfig.ready()`."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Generic, NamedTuple, TypeVar

from django.utils.module_loading import import_string

from enrichment.models import Lookup, LookupVersion, Tag

A = TypeVar("A")
R = TypeVar("R")


class Hook(Generic[A, R]):
    """Functions of one argument, named by dotted path so that none is imported before its use."""

    def __init__(self) -> None:
        self.paths: list[str] = []

    def register(self, path: str) -> None:
        self.paths.append(path)

    def __call__(self, argument: A) -> list[R]:
        return [import_string(path)(argument) for path in self.paths]


class Use(NamedTuple):
    pipeline_id: str
    pipeline: str
    rule: str
    url: str


used_by = Hook[Lookup, Iterable[Use]]()
still_needed = Hook[Lookup, bool]()  # by work under way, so that it is not purged yet
usage = Hook[date, Mapping[date, int]]()  # records enriched on each day since that one

# Outside any transaction, before a version becomes active. It may raise a Refusal.
prepare = Hook[LookupVersion, None]()

# Inside the transaction that makes the change.
on_activated = Hook[LookupVersion, None]()
on_renamed = Hook[Lookup, None]()
on_removed = Hook[Lookup, None]()
on_restored = Hook[Lookup, None]()
on_tag_deleted = Hook[Tag, None]()

# URL names that take a version's id. The page of a held version loads each with htmx.
held_panels: list[str] = []
