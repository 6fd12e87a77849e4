"""Each tenant's limit on API requests, shared by a machine's web processes.

DRF's own throttles keep a list of every recent request in a cache, which would cost more than
enriching an event does. This keeps one number for each tenant, in a file that processes map.
"""

import mmap
import os
import time
from functools import lru_cache
from typing import Any

from django.conf import settings
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from lookupsite.tenants.scope import current_scope

_MINUTE = 60 * 10**9  # in nanoseconds, like the number


class TenantThrottle(BaseThrottle):
    """A token bucket that holds a minute's requests, kept as the time when it is full again.

    It takes no lock: of two requests in the same microsecond, one may go uncounted.
    """

    def allow_request(self, request: Request, view: Any) -> bool:
        if (tenant := current_scope().tenant) is None:
            return True
        try:
            full_at = _shared_number(tenant.pk)
        except OSError:  # a full disk must not stop events
            return True
        now = time.time_ns()
        owed = min(max(full_at[0] - now, 0), _MINUTE)  # the clock may have been set back
        self._wait = owed + _MINUTE // tenant.request_limit - _MINUTE
        full_at[0] = now + (owed if self._wait > 0 else self._wait + _MINUTE)
        return self._wait <= 0

    def wait(self) -> float:
        return self._wait / 10**9


@lru_cache(maxsize=256)
def _shared_number(tenant_id: str) -> "memoryview[int]":
    (folder := settings.DATA_DIR / "rates").mkdir(exist_ok=True)
    with (folder / tenant_id).open("a+b", buffering=0) as file:
        if os.fstat(file.fileno()).st_size < 8:
            file.write(bytes(8))
        return memoryview(mmap.mmap(file.fileno(), 8)).cast("q")
