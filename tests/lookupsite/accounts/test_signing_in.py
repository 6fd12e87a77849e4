import re
from datetime import timedelta

from django.db.models import F

from lookupsite.accounts.models import Try
from lookupsite.accounts.services.sign_in import sign_in_link
from tests.support.cast import PASSWORD


def signs_in(client, email, password=PASSWORD, path="/sign-in/", **headers):
    answer = client.post(path, {"username": email, "password": password}, headers=headers)
    return answer.status_code in (204, 302)


def test_an_email_signs_in_whatever_its_case_and_lands_in_the_tenant(cast, client):
    assert signs_in(client, cast.editor.email.upper())
    assert client.get("/").url == "/t/finance/"


def test_guessing_locks_an_account_for_a_while_in_every_form(cast, client):
    cast.admin.is_operator = True
    cast.admin.save()
    for _ in range(5):
        assert not signs_in(client, cast.admin.email, "a guess")
    assert not signs_in(client, cast.admin.email)
    assert not signs_in(client, cast.admin.email, path="/sign-in/again/")
    assert signs_in(client, cast.editor.email)
    Try.objects.update(at=F("at") - timedelta(minutes=16))
    assert signs_in(client, cast.admin.email)


def test_one_address_cannot_try_many_accounts(cast, client, settings):
    settings.SIGN_IN_ATTEMPTS, settings.PROXIES = 1, 1
    for n in range(20):
        signs_in(client, f"{n}@example.com", x_forwarded_for=f"claimed-{n}, first")
    assert not signs_in(client, cast.editor.email, x_forwarded_for="claimed, first")
    assert signs_in(client, cast.editor.email, x_forwarded_for="second")


def test_a_printed_link_signs_in_once(cast, pages):
    link = sign_in_link(cast.viewer)
    assert [pages().get(link).status_code for _ in range(2)] == [302, 404]


def test_a_reset_link_sets_the_password_and_lifts_the_lock(cast, pages, mailoutbox):
    client = pages()
    for _ in range(6):
        signs_in(client, cast.editor.email, "forgotten")
    client.post("/password/reset/", {"email": cast.editor.email})
    link = re.search(r"/password/reset/\S+", mailoutbox[0].body)[0]
    chosen = dict.fromkeys(["new_password1", "new_password2"], "a new long phrase")
    client.post(client.get(link).url, chosen)
    assert signs_in(pages(), cast.editor.email, "a new long phrase")
    assert "has been used" in pages().get(link).text


def test_asking_for_resets_tells_nothing_and_cannot_flood(cast, pages, mailoutbox):
    emails = ["nobody@example.com", *[cast.editor.email] * 7]
    assert {pages().post("/password/reset/", {"email": e}).url for e in emails} == {"/sign-in/"}
    assert [mail.to for mail in mailoutbox] == [[cast.editor.email]] * 5


def test_changing_a_password_asks_for_the_old_one_if_there_is_one(cast, pages):
    assert "old_password" in pages(cast.editor).get("/password/").text
    cast.editor.set_unusable_password()
    cast.editor.save()
    assert "old_password" not in pages(cast.editor).get("/password/").text


def test_the_admin_has_no_sign_in_form_of_its_own(db, client):
    assert client.get("/admin/", follow=True).redirect_chain[-1][0] == "/sign-in/?next=%2Fadmin%2F"


def test_a_member_at_the_admins_door_is_told_why_it_is_shut(cast, pages):
    text = pages(cast.editor).get("/admin/", follow=True).text
    assert f"signed in as {cast.editor.email}. The admin is only for" in text


def test_a_weak_passwords_faults_are_shown_under_its_own_box(cast, pages):
    sent = {"old_password": PASSWORD, "new_password1": "123", "new_password2": "123"}
    assert list(pages(cast.editor).post("/password/", sent).context["form"].errors) == [
        "new_password1"
    ]
