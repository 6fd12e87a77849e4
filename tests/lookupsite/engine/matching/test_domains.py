"""Domains, and cells that are arrays."""

import pytest

from tests.support.engine import events, lookup, plan_of
from tests.support.site import rule

DOMAINS = """k,v
bad.example,bad
OK.Bad.Example.,fine
bücher.example,books
xn--fa-hia.example,barrel
*.under.example,under
3.4,number
192.0.2.1,address
2001:db8::1,address
zip,ending
"""


@pytest.mark.parametrize(
    ("out", "inputs"),
    [
        ("bad", "bad.example A.Bad.Example. a.bad.example:443 me@bad.example bad.example/a@b.test"),
        ("bad", "https://u:p@a.bad.example.:8443/p?q=1 //bad.example mailto:me@bad.example?s=1"),
        ("bad", "http://bad.example\\@good.test http://bad.example#@good.test <me@bad.example>"),
        (
            "bad",
            "ｂａｄ。example http://b%61d.example/ bad.example/?u=http://good.test nok.bad.example",
        ),
        ("bad", "https:/bad.example HTTP:///bad.example/ https:\\\\bad.example"),
        (
            None,
            "file:///bad.example C:\\bad.example http://good.test/?<me@bad.example>",
        ),
        (None, "http: host1:/bad.example"),
        ("fine", "ok.bad.example x.ok.bad.example"),
        ("books", "BÜCHER.example a.xn--bcher-kva.example https://bu\u0308cher.example/ü"),
        ("barrel", "faß.example"),
        ("under", "a.under.example a.b.under.example"),
        ("address", "192.0.2.1:80 http://[2001:DB8::1]:80/ 2001:db8::1"),
        ("ending", "files.zip"),
        (
            None,
            "notbad.example bad.example.test example under.example fass.example 1.2.3.4 . @ ://",
        ),
        (None, "http://bad.example@good.test https://good.test/bad.example bad.example@good.test"),
    ],
)
def test_a_domain_matches_at_a_dot(out, inputs):
    plan = plan_of(lookup("domain"), t=DOMAINS)
    together = events(plan, [{"in": each} for each in inputs.split()])
    assert together == [events(plan, {"in": each}) for each in inputs.split()]
    assert {each["in"]: each.get("out") for each in together} == dict.fromkeys(inputs.split(), out)


def test_the_name_before_an_email_address_may_hold_anything():
    sent = [{"in": f"{name} <me@bad.example>"} for name in ("Ann", "Order #12", "good.test/HR?")]
    assert [each["out"] for each in events(plan_of(lookup("domain"), t=DOMAINS), sent)] == [
        "bad"
    ] * 3


@pytest.mark.parametrize(
    "given",
    [
        "https://bad.example/ <me@good.test>",
        "http:\\bad.example\\ <me@good.test>",
        "ftp://bad.example/?to=Ann <me@good.test>",
        "//bad.example/# <me@good.test>",
        "bad.example/?q=a <script>",
        '"https://good.test/" <me@bad.example>',
    ],
)
def test_what_a_url_ends_in_does_not_hide_its_host(given):
    assert events(plan_of(lookup("domain"), t=DOMAINS), {"in": given})["out"] == "bad"


def test_all_domains_can_be_picked_and_a_column_may_be_empty():
    plan = plan_of(lookup("domain", pick="all"), t=DOMAINS)
    assert events(plan, {"in": "a.ok.bad.example"})["out"] == ["bad", "fine"]
    assert not events(plan_of(lookup("domain"), t="k,v\n,a\n"), {"in": "a."}).get("out")


def test_a_lookup_from_json_matches_on_the_elements_of_an_array(site):
    assets = """[{"v": "web", "k": ["10.0.0.1", "10.0.0.2", null]}, {"v": "none", "k": []},
        {"v": "odd", "k": ["a|b", 1.50, "\\u00c9", {"x": "y"}]}, {"v": "text", "k": "[c|d]"}]"""
    table = site.lookup(assets, "v")
    expected = {"10.0.0.2": "web", "a|b": "odd", "1.50": "odd", "É": "odd", "d]": "text"}
    site.gives(rule(table, None), expected | dict.fromkeys(["10.0.0", "a", "y", "null", "é"]))
    site.gives(rule(table, "one_of", ignore_case=True), {"é": "odd"})
