"""The decorators that declare jobs. Each app's `tasks.py` uses them, and is imported on demand."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from django.apps import apps
from django.utils.module_loading import autodiscover_modules, module_has_submodule

from lookupsite.errors import Refusal
from lookupsite.jobs.attempts import Attempt

JobHandler = Callable[[Attempt], None]
FailureHandler = Callable[[Attempt, Refusal], None]
PeriodicHandler = Callable[[], None]


@dataclass
class Kind:
    handler: JobHandler
    attempts: int
    priority: int
    failure_handler: FailureHandler | None = None
    retry_handler: JobHandler | None = None

    def on_failure(self, handler: FailureHandler) -> FailureHandler:
        """Decorates what runs in the transaction that fails the job for good."""
        self.failure_handler = handler
        return handler

    def on_retry(self, handler: JobHandler) -> JobHandler:
        """Decorates what runs in the transaction in which an operator queues the job again."""
        self.retry_handler = handler
        return handler


KINDS: dict[str, Kind] = {}
PERIODS: dict[str, float] = {}
PERIODIC_HANDLERS: dict[str, PeriodicHandler] = {}


def job(name: str, *, attempts: int = 3, priority: int = 0) -> Callable[[JobHandler], Kind]:
    """Declare the handler of what `enqueue(name, subject)` queues. It must be harmless to repeat.

    Rows hold the name, so changing it takes a migration. A higher `priority` goes first.
    """

    def declare(handler: JobHandler) -> Kind:
        KINDS[name] = Kind(handler, attempts, priority)
        return KINDS[name]

    return declare


def periodic(name: str, *, seconds: float) -> Callable[[PeriodicHandler], PeriodicHandler]:
    """Have a worker call the function this often, with every tenant in scope."""

    def declare(handler: PeriodicHandler) -> PeriodicHandler:
        PERIODS[name], PERIODIC_HANDLERS[name] = seconds, handler
        return handler

    return declare


@cache
def discover_tasks() -> None:
    autodiscover_modules("tasks")


def find_kind(name: str) -> Kind | None:
    """Imports no more apps' tasks than it must, since the later ones load the whole engine."""
    for app in apps.get_app_configs():
        if name not in KINDS and module_has_submodule(app.module, "tasks"):
            import_module(f"{app.name}.tasks")
    return KINDS.get(name)


def kind_named(name: str) -> Kind:
    if kind := find_kind(name):
        return kind
    raise LookupError(f"No tasks.py declares the job {name}.")
