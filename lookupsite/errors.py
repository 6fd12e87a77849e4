"""The errors that are shown to users as they are."""

from typing import Any


class Refusal(Exception):
    """Input that cannot be used. The message names the cause and the fix.

    `code` and `details` let a page offer the fix as a button. Trying again would not help,
    so a job that raises this fails at once.
    """

    def __init__(self, message: str, code: str = "invalid", **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.details = details


class Conflict(Refusal):
    """A sound request that the present state forbids, such as a run of a paused pipeline."""


class Missing(Refusal):
    """An id that names nothing in this tenant."""


class Forbidden(Refusal):
    """Something that this member may not do, whatever their role. The API answers 403."""


class Outage(Exception):
    """A service that the site relies on is away for now. A job that raises this waits for it."""


class TryLater(Refusal):
    """Another server is away, slow or busy. The API answers 503, so that senders try again."""


class Rejected(Refusal):
    """Another server has refused what was passed on to it. The API answers 502."""
