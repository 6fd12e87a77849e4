"""Queueing mail. Call these in the transaction whose outcome the mail reports."""

from collections.abc import Iterable, Mapping, Sequence

from django.conf import settings

from lookupsite.jobs.models import Job, JobStatus
from lookupsite.jobs.queue import enqueue_many
from lookupsite.tenants.models import Member, new_id

Button = tuple[str, str]  # its label and its address


def absolute_url(path: str) -> str:
    return f"{settings.SITE_URL}{path}"


def notify(
    emails: Iterable[str],
    subject: str,
    paragraphs: Sequence[str],
    facts: Mapping[str, object] | None = None,
    button: Button | None = None,
) -> None:
    """Mail those of the addresses that belong to members of the tenant."""
    wanted = {email.lower() for email in emails}
    members = Member.objects.filter(user__email__in=wanted, user__is_active=True)
    if wanted and (addresses := list(members.values_list("user__email", flat=True))):
        send(addresses, subject, paragraphs, facts, button)


def send(
    emails: Iterable[str],
    subject: str,
    paragraphs: Sequence[str],
    facts: Mapping[str, object] | None = None,
    button: Button | None = None,
    about: str = "",
) -> None:
    """One job for each address, so that a retry never mails the others twice.

    `about` is an id by which `delivery_error` can find the mail.
    """
    content = {
        "subject": " ".join(subject.split())[:200],
        "paragraphs": list(paragraphs),
        "facts": [[name, str(value)] for name, value in (facts or {}).items()],
        "button": button,
    }
    enqueue_many("mail.send", about or new_id(), [content | {"to": email} for email in emails])


def delivery_error(about: str) -> str:
    unsent = Job.objects.filter(subject=about).exclude(status=JobStatus.DONE)
    return unsent.values_list("error", flat=True).first() or ""
