import re

import pytest
from django.db import transaction
from django.test import Client

from tests.support import routes
from tests.support.routes import ROLES, every_route
from tests.support.site import refused, rule

MARK = re.compile(rb"\bxss a")  # of the other tenant's text, which no random token holds
ROUTES = list(every_route())
ABSENT = {
    "api:pipeline-destination",
    "api:lookup-refresh-check",
    "api:lookup-refresh",
    "api:lookup-restore",
    "enrichment:restore",
}  # none is set or removed
IN_A_TENANT = [
    route for route in ROUTES if route.name in {*ROLES, *routes.FOR_THE_OWNER_OR_AN_ADMIN}
]


class Visitor:
    """Somebody with a session for the pages and a token for the API. Nothing they do is kept."""

    def __init__(self, site=None, user=None):
        self.browser = Client(raise_request_exception=False)
        bearer = {"Authorization": f"Bearer {site.as_user(user).token}"} if user else {}
        self.program = Client(raise_request_exception=False, headers=bearer)
        if user:
            self.browser.force_login(user)

    def walk(self, chosen, ids):
        for route in chosen:
            for method in route.methods:
                client = self.program if route.is_api else self.browser
                with transaction.atomic():
                    answer = client.generic(method.upper(), route.address(ids))
                    body = answer.getvalue()
                    transaction.set_rollback(True)
                yield route, method, answer, body


def test_every_route_is_in_the_table():
    groups = [value for name, value in vars(routes).items() if name.startswith(("FOR_", "PUBLIC"))]
    real = {route.name for route in ROUTES if not route.name.startswith("admin:")}
    assert real == set(ROLES).union(*groups)


def test_an_anonymous_visitor_is_asked_to_sign_in(ids):
    guarded = [r for r in ROUTES if r.name in routes.FOR_ANYONE_SIGNED_IN | routes.FOR_OPERATORS]
    assert [
        (route.name, method, answer.status_code)
        for route, method, answer, _ in Visitor().walk(
            IN_A_TENANT + guarded, ids | {"tenants": "x"}
        )
        if answer.status_code not in (401, 403)
        and not answer.get("Location", "").startswith("/sign-in/")
    ] == []


@pytest.mark.parametrize("who", ["viewer", "editor", "admin"])
def test_a_member_may_do_what_their_role_allows_and_no_more(cast, site, ids, who):
    role, wrong = routes.Role[who.upper()], []
    for route, method, answer, _ in Visitor(site, getattr(cast, who)).walk(IN_A_TENANT, ids):
        status = answer.status_code
        if route.name in routes.FOR_THE_OWNER_OR_AN_ADMIN:
            expected = {204, 302, 405} if who == "admin" else {404, 405}
        elif role >= ROLES[route.name][method != "get"]:
            expected = {200, 201, 202, 204, 286, 302, 400, 405, 409, 415}
            expected |= {404} if route.name in ABSENT else set()
        else:
            expected = {403}
        if status not in expected:
            wrong.append((route.name, method, status))
    assert wrong == []


def test_an_outsider_finds_nothing_in_the_tenant(cast, site, ids):
    pages = [route for route in IN_A_TENANT if not route.is_api]
    walk = Visitor(site, cast.outsider).walk(pages, ids)
    assert [(r.name, method) for r, method, answer, _ in walk if answer.status_code != 404] == []


def test_an_outsider_gets_nothing_for_its_ids_in_their_own_tenant(cast, site, ids):
    wrong = []
    walk = Visitor(site, cast.outsider).walk(IN_A_TENANT, ids | {"t": cast.other_tenant.slug})
    for route, method, answer, body in walk:
        takes_an_id = route.parameters.keys() - {"tenant"}
        if MARK.search(body) or (takes_an_id and answer.status_code not in (404, 405)):
            wrong.append((route.name, method, answer.status_code))
    assert wrong == []


def test_an_outsider_gets_nothing_for_its_ids_in_a_body_or_a_filter(cast, site, ids, pages):
    theirs = site.as_user(cast.outsider)
    own = theirs.pipeline(rule(theirs.lookup("k,v\na,1\n")))
    borrowed = rule(site.get(f"lookups/{ids['lookups']}/"))
    for attempt in (
        lambda: theirs.post("exports/", {"lookup": ids["lookups"]}),
        lambda: theirs.post("lookups/", {"name": "x", "key": ["k"], "upload": ids["uploads"]}),
        lambda: theirs.post("runs/", {"pipeline": own["id"], "upload": ids["uploads"]}),
        lambda: theirs.upload("runs/", "in\na\n", pipeline=ids["pipelines"]),
        lambda: theirs.upload("lookups/preview/", "k\na\n", lookup=ids["lookups"]),
        lambda: theirs.pipeline(borrowed),
    ):
        refused(attempt, status=(400, 404))
    query = {"pipeline": ids["pipelines"], "lookup": ids["lookups"], "upload": ids["uploads"]}
    browser = pages(cast.outsider)
    for route in IN_A_TENANT:
        if not route.parameters.keys() - {"tenant"}:
            address = route.address({"t": cast.other_tenant.slug})
            headers = {"Authorization": f"Bearer {theirs.token}"}
            for send in (browser.get, browser.post):
                assert not MARK.search(send(address, query, headers=headers).getvalue()), route.name


def test_a_made_up_link_opens_nothing(cast, client):
    links = ["/invitations/x:y/", f"/sign-in/{cast.admin.id}/x-y/", "/password/reset/MQ/x-y/"]
    for link in links:
        assert "new_password1" not in client.get(link).text
    assert client.put("/upload-parts/x:y").status_code == 403
    assert client.get("/").url.startswith("/sign-in/")


def test_only_an_operator_reaches_the_admin_or_makes_and_joins_tenants(cast, pages):
    browser = pages(cast.admin)
    for route in ROUTES:
        if route.name.startswith("admin:") and route.name not in ("admin:login", "admin:logout"):
            address = re.sub(r"\(\?P<.*?\)|<.*?>|\$", lambda m: "1" * (m[0] != "$"), route.pattern)
            assert browser.get(f"/{address}")["Location"].startswith("/admin/login/"), address
    assert browser.post("/tenants/security/join/").status_code == 403
    assert browser.post("/tenants/", {"name": "Mine"}).status_code == 403
