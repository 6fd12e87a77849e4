import re
from datetime import timedelta

import pytest
from django.utils import timezone

from lookupsite.accounts.forms import ChoosePasswordForm
from lookupsite.tenants.decorators import memberships
from lookupsite.tenants.models import Invitation, Role, User
from lookupsite.tenants.scope import all_tenants
from tests.support.cast import PASSWORD, add_user
from tests.support.processes import free_port
from tests.support.site import refused

CHOSEN = {"new_password1": PASSWORD, "new_password2": PASSWORD}


@pytest.fixture
def admin(cast, site):
    return site.as_user(cast.admin)


@pytest.fixture
def invite(admin, mailoutbox):
    def send(email, by=admin):
        by.post("invitations/", {"email": email, "role": "viewer"})
        return re.search(r"/invitations/\S+", mailoutbox[-1].body)[0]

    return send


def path_of(admin, user):
    return f"members/{admin.get('members/', email=user.email)['results'][0]['id']}/"


def test_a_newcomer_chooses_a_password_and_joins_once(invite, pages):
    link, client = invite("New@Example.com"), pages()
    assert "too short" in client.post(link, dict.fromkeys(CHOSEN, "x")).text
    assert client.post(link, CHOSEN).url == pages.url("tenants:home")
    assert [m.role for m in memberships(User.objects.get(email="new@example.com"))] == [Role.VIEWER]
    assert pages().get(link).status_code == 404


def test_joining_while_another_request_makes_the_account_is_no_fault(invite, pages, monkeypatch):
    link, is_valid = invite("new@example.com"), ChoosePasswordForm.is_valid

    def overtaken(form):
        User.objects.create(email="new@example.com")
        return is_valid(form)

    monkeypatch.setattr(ChoosePasswordForm, "is_valid", overtaken)
    assert "Sign in to join" in pages().post(link, CHOSEN, follow=True).text


def test_somebody_with_an_account_must_sign_in_to_join(cast, invite, pages):
    link = invite(cast.outsider.email)
    for stranger in (pages(), pages(cast.viewer)):
        page = stranger.post(link, CHOSEN).text
        assert "Finance" in page
        assert "/sign-in/?" in page
    assert len(memberships(cast.outsider)) == 1
    pages(cast.outsider).post(link)
    assert len(memberships(cast.outsider)) == 2


def test_an_invitation_ends_when_replaced_withdrawn_or_old(admin, invite, pages):
    replaced, withdrawn = invite("a@example.com"), invite("a@example.com")
    admin.send("DELETE", f"invitations/{admin.get('invitations/')['results'][0]['id']}/")
    old = invite("b@example.com")
    with all_tenants():
        Invitation.objects.update(created_at=timezone.now() - timedelta(days=8))
    assert [pages().get(link).status_code for link in (replaced, withdrawn, old)] == [404] * 3


def test_a_removed_admins_invitations_go_with_them(cast, admin, invite, pages):
    second = add_user(cast.tenant, "second", Role.ADMIN)
    link = invite("friend@example.com", by=admin.as_user(second))
    admin.send("DELETE", path_of(admin, second))
    assert pages().get(link).status_code == 404


def test_a_member_is_not_invited_again(cast, invite):
    refused(lambda: invite(cast.editor.email), "already", status=(409,))


def test_the_last_admin_stays(cast, admin):
    path = path_of(admin, cast.admin)
    refused(lambda: admin.send("DELETE", path), "only admin", status=(409,))
    refused(lambda: admin.post(path, {"role": "editor"}, "PATCH"), "only admin", status=(409,))


def test_a_removed_member_is_an_outsider_at_once(cast, admin, pages):
    client = pages(cast.editor)
    admin.send("DELETE", path_of(admin, cast.editor))
    assert client.get(pages.url("files:downloads")).status_code == 404
    assert "not in any tenant" in client.get("/", follow=True).text


def test_a_member_leaves_but_the_last_admin_who_can_sign_in_does_not(cast, pages):
    pages(cast.viewer).post(pages.url("tenants:leave"))
    assert memberships(cast.viewer) == []
    User.objects.filter(id=add_user(cast.tenant, "away", Role.ADMIN).id).update(is_active=False)
    assert "only admin" in pages(cast.admin).post(pages.url("tenants:leave"), follow=True).text


def test_demoting_an_admin_says_whose_invitations_went(cast, admin, invite, pages):
    second = add_user(cast.tenant, "second", Role.ADMIN)
    invite("friend@example.com", by=admin.as_user(second))
    address = pages.url("tenants:set_role", path_of(admin, second).split("/")[1])
    page = pages(cast.admin).post(address, {"role": Role.EDITOR}, follow=True).text
    assert "invitations of friend@example.com are withdrawn" in page


def test_an_invitation_whose_mail_was_refused_says_so(cast, invite, admin, pages, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    admin.post("invitations/", {"email": "new@example.com", "role": "viewer"})
    assert "Mail not sent" in pages(cast.admin).get(pages.url("tenants:members")).text


def test_a_tenant_is_renamed_and_the_log_names_the_token_and_links_to_objects(cast, admin, pages):
    assert admin.post("tenant/", {"name": "FinOps"}, "PATCH")["slug"] == "finance"
    lookup = admin.lookup("k\na\n")
    entry = admin.get("audit/", search="FinOps")["results"][0]
    assert (entry["actor"], entry["token"]) == (cast.admin.email, 'Token "Tests"')
    page = pages(cast.admin).get(pages.url("tenants:audit")).text
    assert pages.url("enrichment:detail", lookup["id"]) in page
