import email.policy

import pytest
from django.core import mail

from tests.support.routes import ROLES, every_route
from tests.support.site import records, rule


def test_it_stays_text_in_every_page(cast, pages, ids):
    browser, showing = pages(cast.admin), set()
    for route in every_route():
        if route.name in ROLES and not route.is_api:
            for headers in ({}, {"HX-Request": "true"}):
                query = dict.fromkeys(["search", "name", "tags", "page"], "<xss>")
                for asked in ({}, query):
                    answer = browser.get(route.address(ids), asked, headers=headers)
                    if answer.get("Content-Type", "").startswith("text/html"):
                        assert "<xss" not in answer.text, route.name
                        assert "default-src 'self'" in answer["Content-Security-Policy"]
                        showing |= {route.name} if "&lt;xss" in answer.text else set()
                    elif b"<xss" in answer.getvalue():
                        assert answer["X-Content-Type-Options"] == "nosniff"
    assert len(showing) > 30


def test_it_stays_text_in_mail(ids):
    pages = [message.alternatives[0].content for message in mail.outbox]
    assert len(pages) >= 3
    assert all("&lt;xss" in page and "<xss" not in page for page in pages)


@pytest.mark.parametrize(
    "name",
    [
        'a"; filename="b.exe',
        "a\r\nSet-Cookie: x=1",
        "../../etc/a",
        "..\\a",
        "é\u202e.csv",
        "a" * 900,
    ],
)
def test_a_files_name_stays_one_plain_name_in_headers_and_mail(site, mailoutbox, name):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,1\n")))
    run = site.post(
        "runs/", {"pipeline": pipeline["id"], "upload": site.resumable(b"in\na\n", name)}
    )
    for part in ("input", "output"):
        header = site.request("GET", f"runs/{run['id']}/{part}/").headers["Content-Disposition"]
        parsed = email.policy.default.header_factory("Content-Disposition", header)
        assert (parsed.content_disposition, list(parsed.params)) == ("attachment", ["filename"])
        given = parsed.params["filename"]
        assert given.isprintable()
        assert len(given) <= 255
        assert not {"/", "\\"} & set(given)
    assert "Set-Cookie" not in mailoutbox[0].message()


def test_a_null_character_in_a_file_is_kept_on_any_database(site):
    lookup = site.lookup("k,v\n" + "".join(f"k{n},plain\n" for n in range(50_000)) + "a\0,b\0\n")
    bill = "in,n\n" + "k1,x\n" * 60_000 + "a\0,x\nmiss\0,x\n1,2,\0\n"
    run = site.run(site.pipeline(rule(lookup)), bill)
    assert [row["out"] for row in records(run["content"])[-2:]] == ["b\0", ""]
    assert site.get(f"runs/{run['id']}/unmatched/")["results"][0]["values"] == ["miss\0"]
