import smtplib
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.template.loader import render_to_string

from lookupsite.errors import Outage, Refusal
from lookupsite.jobs.attempts import Attempt
from lookupsite.jobs.registry import job


@job("mail.send")
def deliver(attempt: Attempt) -> None:
    content = attempt.args | {"tenant": attempt.job.tenant, "site": f"{settings.SITE_URL}/"}
    # A worker that dies just after sending sends again. The same id lets mailboxes show it once.
    message_id = f"<{attempt.subject}.{attempt.job.id}@{urlsplit(settings.SITE_URL).hostname}>"
    message = EmailMultiAlternatives(
        attempt.args["subject"],
        render_to_string("mail/message.txt", content),
        to=[attempt.args["to"]],
        headers={"Message-ID": message_id, "Auto-Submitted": "auto-generated"},
    )
    message.attach_alternative(render_to_string("mail/message.html", content), "text/html")
    try:
        message.send()
    except OSError as error:
        if _reply_code(error) >= 500:
            raise Refusal(f"The mail server refused the message: {error}", "mail") from error
        raise Outage("The mail server is not taking mail.") from error


def _reply_code(error: OSError) -> int:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return min(code for code, _ in error.recipients.values())
    return error.smtp_code if isinstance(error, smtplib.SMTPResponseException) else 0
