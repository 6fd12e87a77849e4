"""What becomes of a job whose attempt did not finish."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from lookupsite.database import FULL, is_away, is_full
from lookupsite.errors import Outage, Refusal
from lookupsite.jobs.attempt import Attempt
from lookupsite.jobs.bell import kept_subjects
from lookupsite.jobs.kinds import KINDS
from lookupsite.jobs.models import Status

LONGEST_WAIT = 20  # seconds between tries during an outage
OUTAGES_BORNE = 1000  # over five hours
OUTAGES_BORNE_BY_A_COMMAND = 3


def settle(attempt: Attempt, error: Exception) -> None:
    if isinstance(error, Refusal):
        fail(attempt, error)
    elif is_full(error):
        fail(attempt, Refusal(FULL, "disk_full"))
    elif isinstance(error, Outage) or is_away(error):
        _wait_out(attempt, error)
    else:
        crash(attempt, type(error).__name__)


def crash(attempt: Attempt, cause: str) -> None:
    crashes = attempt.job.crashes + 1
    kind = KINDS.get(attempt.job.kind)
    if kind and crashes < kind.attempts:
        requeue(attempt, crashes=crashes, error=cause)
    else:
        message = (
            f"The work crashed each time it was tried ({cause}). Try again, and if it fails "
            f"again ask the site's operator to look up job {attempt.job.id} in the logs."
        )
        fail(attempt, Refusal(message, "crashed"))


def requeue(attempt: Attempt, **fields: Any) -> None:
    attempt.write(status=Status.QUEUED, progress=0, **fields)


@transaction.atomic
def fail(attempt: Attempt, refusal: Refusal) -> None:
    refusal.message, refusal.details = _storable(refusal.message), _storable(refusal.details)
    attempt.write(status=Status.FAILED, error=refusal.message, finished_at=timezone.now())
    if kind := KINDS.get(attempt.job.kind):
        attempt.call(kind.on_failure, refusal)


def _wait_out(attempt: Attempt, error: Exception) -> None:
    outages = attempt.job.outages + 1
    cause = str(error) if isinstance(error, Outage) else "The database is not answering."
    if outages < (OUTAGES_BORNE if kept_subjects.get() is None else OUTAGES_BORNE_BY_A_COMMAND):
        wait = timedelta(seconds=min(outages / 2, LONGEST_WAIT))
        requeue(attempt, outages=outages, error=cause, not_before=timezone.now() + wait)
    else:
        fail(attempt, Refusal(f"{cause} Try again once it is back.", "unavailable"))


def _storable(value: Any) -> Any:
    """A refusal may quote a cell, and PostgreSQL takes no null character."""
    if isinstance(value, str):
        return value.replace("\0", "\ufffd").encode(errors="replace").decode()
    if isinstance(value, dict):
        return {_storable(key): _storable(inner) for key, inner in value.items()}
    return [_storable(inner) for inner in value] if isinstance(value, list) else value
