import re
import smtplib
from unittest.mock import Mock

import pytest
from django.core.mail import EmailMessage

from lookupsite.jobs.models import Job
from lookupsite.jobs.worker import claim, in_process, perform
from lookupsite.mail.backends import FolderBackend
from lookupsite.mail.services import notify


def test_each_member_gets_one_mail_and_nobody_else_any(cast, scope, mailoutbox):
    emails = [cast.admin.email, cast.admin.email.upper(), cast.viewer.email, cast.outsider.email]
    with in_process():
        notify(emails, "Done", ["A & B"], {"Rows": 5}, ("Download file", "http://site/x?a&b"))
    assert [mail.to for mail in mailoutbox] == [[cast.admin.email], [cast.viewer.email]]
    assert mailoutbox[0].body.strip().split("\n\n") == [
        "Done",
        "A & B",
        "Rows: 5",
        "Download file: http://site/x?a&b",
    ]
    assert 'href="http://site/x?a&amp;b"' in mailoutbox[0].alternatives[0].content


def test_only_the_sites_own_addresses_become_links(cast, scope, mailoutbox, settings):
    facts = {"Ours": f"{settings.SITE_URL}/runs/", "Theirs": f"{settings.SITE_URL}.example.com/"}
    with in_process():
        notify([cast.admin.email], "Done", [], facts)
    assert re.findall('href="(.*?)"', mailoutbox[0].alternatives[0].content) == [facts["Ours"]]


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (ConnectionRefusedError(), "queued"),
        (smtplib.SMTPRecipientsRefused({"a": (450, b"Later")}), "queued"),
        (smtplib.SMTPRecipientsRefused({"a": (550, b"No such user")}), "failed"),
    ],
)
def test_mail_is_retried_unless_it_is_refused_for_good(cast, scope, monkeypatch, error, status):
    monkeypatch.setattr("django.core.mail.EmailMessage.send", Mock(side_effect=error))
    notify([cast.admin.email], "Done", [])
    perform(claim())
    assert Job.objects.get().status == status


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_built_in_mail_is_shown_only_among_text_logs(log_format, settings, tmp_path, capsys):
    settings.MAIL_DIR, settings.LOG_FORMAT = tmp_path, log_format
    FolderBackend().send_messages([EmailMessage("Done", "Hello", to=["a@example.com"])])
    assert len(list(tmp_path.glob("*.eml"))) == 1
    assert ("Hello" in capsys.readouterr().err) == (log_format == "text")
