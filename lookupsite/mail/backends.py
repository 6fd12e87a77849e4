"""The embedded mail service: each message becomes an .eml file, and is shown in the terminal."""

import sys
from collections.abc import Sequence

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend
from django.utils import timezone


class FolderBackend(BaseEmailBackend):
    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        settings.MAIL_DIR.mkdir(exist_ok=True)
        for message in email_messages:
            path = settings.MAIL_DIR / f"{timezone.now():%Y%m%d-%H%M%S-%f}.eml"
            path.with_suffix(".draft").write_bytes(message.message().as_bytes())
            path.with_suffix(".draft").rename(path)
            if settings.LOG_FORMAT == "json":  # a log collector is reading, and not a person
                continue
            lines = [f"Mail to {', '.join(message.to)}", *str(message.body).splitlines(), str(path)]
            sys.stderr.write("\n" + "".join(f"  | {_printable(line)}\n" for line in lines))
        return len(email_messages)


def _printable(line: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(char if char.isprintable() else " " for char in line)
