"""Reading and writing on threads of their own, for a file that one process handles alone."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, TypeVar

T = TypeVar("T")
_DEPTH = 3


def read_ahead(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """The same items, none of them None, each made while the one before it is in use."""
    with closing(items), ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, items, None) for _ in range(_DEPTH))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item


@contextmanager
def write_behind(write: Callable[[Any], object]) -> Iterator[Callable[[Any], object]]:
    """A `write` that does not wait. What it is given must not change afterwards."""
    pending: deque[Future[object]] = deque()
    with ThreadPoolExecutor(1) as thread:

        def submit(data: Any) -> None:
            pending.append(thread.submit(write, data))
            if len(pending) > _DEPTH:
                pending.popleft().result()

        yield submit
        for future in pending:
            future.result()
