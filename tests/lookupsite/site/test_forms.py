"""Every form that changes something acts once, and says what its page was drawn from."""

import re
from html.parser import HTMLParser
from urllib.parse import urljoin, urlsplit

from django.urls import resolve

from lookupsite.tenants.models import Token
from lookupsite.tenants.scope import all_tenants
from tests.support.routes import ROLES, every_route

CHANGE_NOTHING = {"rules:try", "rules:preview", "ingestion:preview", "sign_out"}
# These make or end something, or check their own state, so they have nothing to overwrite.
NEED_NO_STATE = {
    *("enrichment:create", "enrichment:template", "enrichment:discard", "enrichment:export"),
    *("enrichment:retry", "enrichment:restore", "enrichment:prune"),
    *("enrichment:typed", "enrichment:review", "enrichment:elsewhere", "enrichment:end_link"),
    *("rules:create", "rules:import", "rules:pause", "rules:sample", "rules:delete_sample"),
    *("ingestion:create", "ingestion:delete", "ingestion:rerun", "ingestion:unmatched"),
    *("ingestion:merge", "ingestion:new_watch", "ingestion:check_watch", "ingestion:stop_watch"),
    *("tenants:members", "tenants:remove_member", "tenants:withdraw", "tenants:leave"),
    *("tenants:tokens", "tenants:revoke_token"),
}


class Forms(HTMLParser):
    """Each posting form of a page: where it goes, and the names of its inputs."""

    def __init__(self, address, page):
        super().__init__()
        self.address, self.found, self.names = address, [], set()
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "form":
            self.names = set()
            if attrs.get("method") == "post" or "hx-post" in attrs:
                is_plain = attrs.get("method") == "post"
                target = urljoin(self.address, attrs.get("action" if is_plain else "hx-post"))
                self.found.append((resolve(urlsplit(target).path).view_name, self.names))
        elif tag == "input":
            self.names.add(attrs.get("name"))

    def handle_endtag(self, tag):
        if tag == "form":
            self.names = set()


def test_every_form_that_changes_something_is_guarded(cast, pages, ids):
    browser, forms = pages(cast.admin), []
    for route in every_route():
        if route.name in ROLES and not route.is_api:
            for query in ({}, {"edit": 1}):
                answer = browser.get(address := route.address(ids), query)
                if answer.get("Content-Type", "").startswith("text/html"):
                    forms += Forms(address, answer.text).found
    forms = [(name, inputs) for name, inputs in forms if name not in CHANGE_NOTHING]
    assert len({name for name, _ in forms}) > 25
    assert {name for name, inputs in forms if "submission" not in inputs} == set()
    assert {name for name, inputs in forms if "seen" not in inputs} - NEED_NO_STATE == set()


def test_a_form_sent_twice_acts_once_and_a_refused_one_can_be_sent_again(cast, pages):
    browser, address = pages(cast.editor), pages.url("tenants:tokens")
    submission = re.search(r'name="submission" value="(\w+)"', browser.get(address).text)[1]
    form = {"submission": submission, "name": "Reports", "role": 1}
    assert [browser.post(address, form | {"name": ""}).status_code for _ in "12"] == [400, 400]
    assert "lks_" in browser.post(address, form).text
    assert "has been done once" in browser.post(address, form, follow=True).text
    with all_tenants():
        assert Token.objects.count() == 1


def test_signing_in_after_pressing_a_button_leads_back_to_its_page(pages, ids):
    page = pages.url("enrichment:detail", ids["lookups"])
    address = pages.url("enrichment:activate", ids["lookups"], 1)
    assert pages().post(address, headers={"Referer": page}).url == f"/sign-in/?next={page}"
    assert pages().post(address, headers={"HX-Request": "true"}).status_code == 401
