"""What apps register in `ready()`. Functions are named by dotted path and imported when needed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    handler: str
    on_failure: str | None
    on_retry: str | None
    attempts: int
    priority: int


KINDS: dict[str, Kind] = {}
PERIODS: dict[str, float] = {}
STOP_HOOKS: list[str] = []
DEMO_HOOKS: list[str] = []


def register(
    name: str,
    handler: str,
    *,
    on_failure: str | None = None,
    on_retry: str | None = None,
    attempts: int = 3,
    priority: int = 0,
) -> None:
    """`handler(attempt)` does the work, and must be harmless to repeat.

    `on_failure(attempt, refusal)` and `on_retry(attempt)` run in the transaction that fails or
    revives the job. A higher `priority` goes first.
    """
    KINDS[name] = Kind(handler, on_failure, on_retry, attempts, priority)


def every(seconds: float, function: str) -> None:
    """Have a worker call `function()` this often, with every tenant in scope."""
    PERIODS[function] = seconds


def on_stop(function: str) -> None:
    """Call `function()` in each web process as it ends. `atexit` does not run in forks."""
    STOP_HOOKS.append(function)


def on_demo(function: str) -> None:
    """Call `function()` in the demo tenant, at each `serve --demo`."""
    DEMO_HOOKS.append(function)
