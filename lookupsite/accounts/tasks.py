"""Clearing away old sign-in attempts, sessions and form submissions."""

from datetime import timedelta

from django.contrib.sessions.backends.db import SessionStore
from django.utils import timezone

from lookupsite.accounts.models import Try
from lookupsite.accounts.services.sign_in import MINUTES
from lookupsite.jobs.registry import periodic
from lookupsite.tenants.models import Submission
from lookupsite.tenants.submissions import KEPT_FOR


@periodic("sessions.expire", seconds=3600)
def forget_old_visits() -> None:
    Try.objects.filter(at__lt=timezone.now() - timedelta(minutes=MINUTES)).delete()
    SessionStore.clear_expired()
    Submission.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
