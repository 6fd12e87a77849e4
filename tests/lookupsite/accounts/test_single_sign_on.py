import json
import re
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest
from allauth.socialaccount.models import SocialAccount
from cryptography.hazmat.primitives.asymmetric import rsa
from django.contrib.auth import get_user
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone
from jwt.algorithms import RSAAlgorithm
from playwright.sync_api import expect

from lookupsite.accounts.services.members import invitation_path, invite
from lookupsite.accounts.services.sign_in import sign_in_link
from lookupsite.checks import check_services, check_settings
from lookupsite.tenants.decorators import memberships
from lookupsite.tenants.models import Invitation, Role, User
from lookupsite.tenants.scope import acting, all_tenants
from tests.support.browser import check_accessibility, open_page, screenshot
from tests.support.cast import PASSWORD
from tests.support.oidc import Provider, configure
from tests.support.processes import eventually
from tests.support.server import Server
from tests.support.site import refused

NEW = "new@example.com"


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with Provider(tmp_path_factory.mktemp("provider")) as running:
        yield running


@pytest.fixture
def variables(provider, settings, cast):
    configure(settings, **(found := provider.register("http://localhost")))
    return found


@pytest.fixture
def visit(provider, variables, pages):
    """Sign in as one of the provider's users. Gives the page that this ends on."""

    def sign_in(subject, client=None, **query):
        client = client or pages(SERVER_NAME="localhost")
        back = provider.answer(client.get("/sign-in/sso/", query).url, sub=subject)
        return client.get(back.removeprefix("http://localhost"), follow=True)

    return sign_in


@pytest.fixture
def invitation(cast):
    with acting(cast.tenant, cast.admin):
        return invite(NEW, Role.EDITOR)


def who(page):
    return getattr(get_user(page.client), "email", None)


def test_a_verified_address_signs_in_to_its_account(cast, provider, visit):
    page = visit(provider.person(cast.editor.email.upper()), next="/t/finance/tokens/")
    assert (who(page), page.request["PATH_INFO"]) == (cast.editor.email, "/t/finance/tokens/")


def test_a_linked_account_has_no_way_in_by_password(
    cast, provider, visit, pages, settings, mailoutbox
):
    def by_password():
        return pages().post("/sign-in/", {"username": cast.editor.email, "password": PASSWORD})

    page = visit(provider.person(cast.editor.email))
    assert ("Change password" in page.text, page.client.get("/password/").status_code) == (
        False,
        404,
    )
    assert (who(page := by_password()), "signs in with Example ID" in page.text) == (None, True)
    pages().post("/password/reset/", {"email": cast.editor.email})
    assert "Example ID" in mailoutbox[-1].body
    assert "/password/" not in mailoutbox[-1].body
    configure(settings)
    assert who(by_password()) == cast.editor.email


def test_sessions_and_tokens_run_out_unless_the_provider_vouches_again(
    cast, provider, visit, site, settings
):
    page = visit(subject := provider.person(cast.editor.email))
    assert Session.objects.get(pk=page.client.session.session_key).expire_date <= (
        timezone.now() + timedelta(hours=12)
    )
    assert site.get("lookups/")["count"] == 0
    SocialAccount.objects.update(last_login=timezone.now() - timedelta(days=31))
    refused(lambda: site.get("lookups/"), "not signed in with Example ID", status=[401])
    assert site.as_user(cast.admin).get("lookups/")["count"] == 0  # who is not linked
    settings.OIDC_TOKEN_DAYS = 0
    assert site.get("lookups/")["count"] == 0
    settings.OIDC_TOKEN_DAYS = 30
    visit(subject)
    assert site.get("lookups/")["count"] == 0


@pytest.mark.filterwarnings("ignore:Passing a key that is not")  # as allauth does
def test_the_provider_can_end_a_persons_sessions(
    cast, provider, visit, variables, remote, settings
):
    def sign_out(key):
        claims = {"iss": provider.url, "aud": variables["OIDC_CLIENT_ID"], "sub": subject}
        claims |= {"iat": 1, "exp": 4_000_000_000, "jti": subject}
        claims["events"] = {"http://schemas.openid.net/event/backchannel-logout": {}}
        sent = {"logout_token": jwt.encode(claims, key, "RS256", {"kid": "k"})}
        return Client(enforce_csrf_checks=True).post("/sign-in/sso/logout/", sent).status_code

    subject = provider.person(cast.editor.email)
    signed_in = [visit(subject), visit(subject), visit(provider.person(cast.viewer.email))]
    # This provider sends no logouts, so the site is told that a key of ours is one of its keys.
    key, other = (rsa.generate_private_key(65537, 2048) for _ in range(2))
    public = RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "k"}
    keys = remote.serve("/keys", json.dumps({"keys": [public]}).encode())
    [app] = settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"]
    app["settings"]["openid_configuration_overrides"] = {"jwks_uri": keys}
    assert (sign_out(other), who(signed_in[0])) == (400, cast.editor.email)
    assert (sign_out(key), *map(who, signed_in)) == (200, None, None, cast.viewer.email)


@pytest.mark.parametrize("verified", [False, "false", None, "no"])
def test_an_unverified_address_joins_no_account_and_no_invitation(
    cast, provider, visit, invitation, verified
):
    for email in (cast.admin.email, NEW):
        page = visit(provider.person(email, email_verified=verified))
        assert (who(page), "did not give a verified" in page.text) == (None, True)
    assert not SocialAccount.objects.exists()
    assert not User.objects.filter(email=NEW).exists()


def test_a_letter_that_lowers_to_another_address_does_not_open_its_account(provider, visit):
    User.objects.create_user("kim@example.com")
    assert who(visit(provider.person("\N{KELVIN SIGN}im@example.com"))) is None


def test_another_claim_can_be_the_one_that_vouches(cast, provider, visit, variables, settings):
    configure(settings, **variables, OIDC_VERIFIED_CLAIM="xms_edov")
    assert who(visit(provider.person(cast.editor.email))) is None
    subject = provider.person(cast.editor.email, email_verified=None, xms_edov=True)
    assert who(visit(subject)) == cast.editor.email


def test_an_invited_address_gets_an_account_and_is_led_to_its_invitation(
    provider, visit, invitation
):
    page = visit(provider.person(NEW))
    assert "Join Finance" in page.text
    page.client.post(page.request["PATH_INFO"])
    user = User.objects.get(email=NEW)
    assert [member.role for member in memberships(user)] == [Role.EDITOR]
    assert not user.has_usable_password()


def test_nobody_else_gets_an_account(provider, visit, invitation):
    with all_tenants():
        Invitation.objects.update(created_at=timezone.now() - timedelta(days=8))
    for email in (NEW, "stranger@example.com"):
        assert "has no account here" in visit(provider.person(email)).text
        assert not User.objects.filter(email=email).exists()


def test_an_invitation_is_not_for_whoever_signs_in_from_it(cast, provider, visit, invitation):
    page = visit(provider.person(cast.outsider.email), next=(path := invitation_path(invitation)))
    page.client.post(path)
    assert [member.tenant for member in memberships(cast.outsider)] == [cast.other_tenant]


def test_an_account_follows_the_person_and_not_the_address(cast, provider, visit):
    visit(first := provider.person(cast.editor.email))
    provider.person(cast.admin.email, first)
    assert who(visit(first)) == cast.editor.email
    page = visit(successor := provider.person(cast.editor.email))
    assert (who(page), "linked to another user" in page.text) == (None, True)
    SocialAccount.objects.all().delete()
    assert who(visit(successor)) == cast.editor.email


def test_a_subject_at_a_new_issuer_is_somebody_new(cast, provider, visit, variables, settings):
    visit(subject := provider.person(cast.admin.email))
    renamed = provider.url.replace("127.0.0.1", "localhost")  # it names itself as it is asked
    configure(settings, **variables | {"OIDC_ISSUER": renamed})
    provider.person(cast.viewer.email, subject)
    assert who(visit(subject)) == cast.viewer.email
    assert who(visit(provider.person(cast.admin.email))) == cast.admin.email


def test_an_inactive_account_stays_shut(cast, provider, visit):
    visit(linked := provider.person(cast.editor.email))
    User.objects.update(is_active=False)
    for subject in (linked, provider.person(cast.viewer.email)):
        page = visit(subject)
        assert (who(page), "switched off" in page.text) == (None, True)


def test_a_link_chooses_nothing_but_a_page_of_this_site(cast, provider, visit, pages):
    client = pages(cast.admin, SERVER_NAME="localhost")
    asked = {"process": "connect", "scope": "all", "next": "https://elsewhere.example/"}
    sent = parse_qs(urlsplit(client.get("/sign-in/sso/", asked).url).query)
    assert set(sent["scope"][0].split()) == {"openid", "email"}
    assert sent["code_challenge_method"] == ["S256"]
    page = visit(provider.person(cast.viewer.email), client, **asked)
    assert (who(page), page.redirect_chain[0][0]) == (cast.viewer.email, "/")


def test_an_answer_works_only_in_the_browser_that_asked(cast, provider, variables, pages):
    start = pages(SERVER_NAME="localhost").get("/sign-in/sso/").url
    back = provider.answer(start, sub=provider.person(cast.editor.email))
    page = pages(SERVER_NAME="localhost").get(back, follow=True)
    assert (who(page), "did not finish" in page.text) == (None, True)


def test_a_refusal_or_a_fault_at_the_provider_is_told(
    cast, provider, visit, variables, settings, pages, caplog
):
    client = pages(SERVER_NAME="localhost")
    denied = provider.answer(client.get("/sign-in/sso/").url, action="deny")
    assert "did not finish" in client.get(denied, follow=True).text
    configure(settings, **variables | {"OIDC_CLIENT_SECRET": "wrong"})
    assert "did not finish" in visit(provider.person(cast.editor.email)).text
    assert "invalid_client" in caplog.records[-1].cause
    assert "OIDC" not in str(check_services())
    configure(settings, **variables | {"OIDC_ISSUER": f"{provider.url}/nothing"})
    assert "did not finish" in client.get("/sign-in/sso/", follow=True).text
    assert "LOOKUPSITE_OIDC_ISSUER does not work" in str(check_services())


def test_with_passwords_off_only_the_provider_and_printed_links_sign_in(
    cast, provider, visit, variables, settings, pages, invitation
):
    configure(settings, **variables, PASSWORDS="off")
    for path in ("/sign-in/", "/sign-in/again/"):
        page = pages().post(path, {"username": cast.editor.email, "password": PASSWORD})
        assert (who(page), 'type="password"' in page.text) == (None, False)
    for path in ("/password/", "/password/reset/", "/password/reset/MQ/x-y/"):
        assert pages(cast.editor).get(path).status_code == 404
    chosen = dict.fromkeys(["new_password1", "new_password2"], PASSWORD)
    assert who(pages().post(invitation_path(invitation), chosen)) is None
    assert who(pages().get(sign_in_link(cast.admin))) == cast.admin.email
    assert who(visit(provider.person(NEW))) == NEW


def test_it_is_off_until_an_issuer_is_set(db, client):
    assert "/sso/" not in client.get("/sign-in/").text
    assert [client.get(f"/sign-in/sso/{end}").status_code for end in ("", "callback/")] == [404] * 2


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"PASSWORDS": "off"}, "no other way"),
        ({"OIDC_ISSUER": "http://id.example", "OIDC_CLIENT_ID": "a"}, "not an https"),
        ({"OIDC_ISSUER": "https://id.example"}, "LOOKUPSITE_OIDC_CLIENT_ID"),
    ],
)
def test_a_misconfiguration_is_named(settings, given, named):
    configure(settings, **given)
    [problem] = check_settings()
    assert named in problem.msg


def test_in_a_browser_a_colleague_joins_and_later_signs_in_again(provider, browser, tmp_path):
    def authorize(tab):
        tab.get_by_placeholder("sub").fill(subject)
        tab.get_by_role("button", name="Authorize", exact=True).click()

    def look(name):
        check_accessibility(page)
        screenshot(page, f"sso-{name}")

    server, subject = Server(tmp_path, WORKERS=1, WEB_PROCESSES=1), provider.person(NEW)
    variables = provider.register(server.address) | {"PASSWORDS": "off"}
    server.env |= {f"LOOKUPSITE_{name}": value for name, value in variables.items()}
    with server, open_page(browser) as page:
        server.start()
        live = server.new_tenant()
        live.site.post("invitations/", {"email": NEW, "role": "editor"})
        text = eventually(lambda: live.mail(NEW))[0].get_body("plain").get_content()
        page.expected_errors.append("401")
        # The provider's page links to a style sheet on the internet.
        page.context.route(re.compile("^https:"), lambda route: route.fulfill(body=""))
        page.goto(re.search(r"http\S+", text)[0])
        look("invitation")
        page.get_by_role("link", name="Sign in to join").click()
        look("sign-in")
        page.get_by_role("link", name="Continue with Example ID").click()
        authorize(page)
        page.get_by_role("button", name="Join").click()
        page.wait_for_url(live.url("**"))

        page.goto(live.url("tokens/"))
        page.get_by_label("Name").fill("Typed before")
        page.context.clear_cookies()
        page.get_by_role("button", name="Create token").click()
        again = page.get_by_role("dialog").get_by_role("link", name="Continue with Example ID")
        expect(again).to_be_visible()
        look("again")
        with page.context.expect_page() as opened:
            again.click()
        authorize(opened.value)
        opened.value.wait_for_url(live.url("**"))
        page.get_by_role("button", name="Create token").click()
        expect(page.get_by_role("cell", name="Typed before").first).to_be_visible()
