"""A limit on the web threads that may wait for other servers, so that slow ones cannot take all.

A quarter of a process's threads never wait. Of the rest, a tenant gets another only while it holds
fewer than are free, which leaves room for the next tenant. A request that finds no slot waits a
moment if the tenant's requests are quick, and is otherwise told at once to come back.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

from lookupsite.errors import TryLater
from lookupsite.tenants.scope import current_tenant

QUICK_SECONDS = 0.5


class Slots:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._starts: defaultdict[str, list[float]] = defaultdict(list)  # by tenant, oldest first
        self._slow: set[str] = set()  # the tenants whose last request was

    @contextmanager
    def holding(self) -> Iterator[None]:
        tenant = current_tenant().pk
        with self._changed:
            if not self._changed.wait_for(lambda: self._has_room(tenant), self._patience(tenant)):
                raise TryLater(
                    "Too many requests are waiting for a slow server already. Try again shortly.",
                    "busy",
                )
            self._starts[tenant].append(start := time.monotonic())
        try:
            yield
        finally:
            with self._changed:
                self._starts[tenant].remove(start)
                is_slow = time.monotonic() - start > QUICK_SECONDS
                (self._slow.add if is_slow else self._slow.discard)(tenant)
                self._changed.notify_all()

    def _has_room(self, tenant: str) -> bool:
        slots = max(settings.WEB_THREADS * 3 // 4, 1)
        free = slots - sum(map(len, self._starts.values()))
        reserved = tenant in self._slow and slots > 1  # the last slot is for the quick
        return bool(len(self._starts[tenant]) + reserved < free)

    def _patience(self, tenant: str) -> float:
        if tenant in self._slow or not self._starts[tenant]:
            return 0
        return max(self._starts[tenant][0] + QUICK_SECONDS - time.monotonic(), 0)


waiting_slot = Slots().holding
