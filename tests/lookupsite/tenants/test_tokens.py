import re

import pytest
from django.core.management import CommandError, call_command

from lookupsite.tenants.models import Token
from lookupsite.tenants.scope import all_tenants
from lookupsite.tenants.tokens import recognise
from tests.support.site import LocalSite, refused


def test_a_token_is_shown_once_and_never_stored(cast, pages):
    client, url = pages(cast.viewer), pages.url("tenants:tokens")
    secret = re.search(r"lks_\w+", client.post(url, {"name": "Reports", "role": 1}).text)[0]
    assert LocalSite(secret).get("tokens/")["results"][0]["member"] == cast.viewer.email
    assert secret not in client.get(url).text
    with all_tenants():
        assert secret[4:-4] not in str(Token.objects.values().get())


def test_a_revoked_token_stops_working_at_once(site):
    made = site.post("tokens/", {"name": "Short-lived", "role": "viewer"})
    other = LocalSite(made["secret"])
    other.get("members/")
    site.send("DELETE", f"tokens/{made['id']}/")
    refused(lambda: other.get("members/"), "revoked", status=(401,))


def test_a_token_cannot_be_given_more_than_its_maker_has(cast, site, pages):
    refused(lambda: site.post("tokens/", {"name": "x", "role": "admin"}), status=(403,))
    weak = LocalSite(site.post("tokens/", {"name": "x", "role": "viewer"})["secret"])
    refused(lambda: weak.post("tokens/", {"name": "x", "role": "editor"}), status=(403,))
    page = pages(cast.editor).post(pages.url("tenants:tokens"), {"name": "x", "role": 3})
    assert "lks_" not in page.text


def test_a_token_falls_with_its_member(cast, site):
    admin = site.as_user(cast.admin)
    member = admin.get("members/", email=cast.editor.email)["results"][0]
    admin.post(f"members/{member['id']}/", {"role": "viewer"}, "PATCH")
    refused(lambda: site.post("uploads/", {"name": "a", "size": 1}), "editor", status=(403,))
    admin.send("DELETE", f"members/{member['id']}/")
    refused(lambda: site.get("members/"), status=(401,))


def test_an_inactive_user_has_no_working_token(cast, site):
    cast.editor.is_active = False
    cast.editor.save()
    refused(lambda: site.get("members/"), status=(401,))


def test_only_an_admin_sees_and_revokes_the_tokens_of_others(cast, site):
    theirs = site.get("tokens/")["results"][0]["id"]
    viewer = site.as_user(cast.viewer)
    refused(lambda: viewer.send("DELETE", f"tokens/{theirs}/"), status=(404,))
    assert (viewer.get("tokens/")["count"], site.as_user(cast.admin).get("tokens/")["count"]) == (
        1,
        3,
    )


def test_recognising_a_token_takes_one_query(site, django_assert_num_queries):
    recognise(site.token)  # the first use of the day is noted
    with django_assert_num_queries(1):
        assert recognise(site.token).scope.tenant.slug == "finance"


def test_the_command_prints_an_editors_token_alone(db, capsys):
    with pytest.raises(CommandError, match="--create-tenant"):
        call_command("create_token", "Acme Corp")
    call_command("create_token", "Acme Corp", "--create-tenant")
    call_command("create_token", "acme-corp")
    bearers = [recognise(line) for line in capsys.readouterr().out.splitlines()]
    assert [(each.scope.tenant.name, each.role) for each in bearers] == [("Acme Corp", 2)] * 2


def test_a_name_that_merely_shares_a_slug_gets_no_token_of_the_other_tenant(db):
    call_command("create_token", "C++", "--create-tenant")
    call_command("create_token", "c++")
    with pytest.raises(CommandError, match="too like"):
        call_command("create_token", "C#", "--create-tenant")


def test_a_viewers_token_neither_makes_tokens_nor_revokes_stronger_ones(cast, site):
    admin = site.as_user(cast.admin)
    strong = admin.get("tokens/")["results"][0]["id"]
    weak = LocalSite(admin.post("tokens/", {"name": "Reports", "role": "viewer"})["secret"])
    refused(lambda: weak.send("DELETE", f"tokens/{strong}/"), status=(404,))
    refused(lambda: weak.post("tokens/", {"name": "x", "role": "viewer"}), status=(403,))
