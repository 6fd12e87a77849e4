"""Grants of URLs, and the client that keeps within them."""

import datetime
import json
import ssl
from contextlib import ExitStack

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.core.management import CommandError, call_command

from lookupsite.errors import Refusal, TryLater
from lookupsite.files import connections, slots
from lookupsite.files.fetches import fetch, file_at
from lookupsite.files.grants import check_url
from lookupsite.files.models import StoredFile
from lookupsite.files.secret_headers import decrypt, encrypt
from lookupsite.files.web_addresses import WebAddress, is_public
from lookupsite.tenants.models import AuditEntry, Tenant
from lookupsite.tenants.scope import acting
from tests.support.exports import LAYOUTS, delivery
from tests.support.remote import answer, grant, hang, hang_up, redirect, trickle
from tests.support.site import refused

TABLE = b"k,v\na,1\n"
SECRET = {"Authorization": "Bearer s3cret"}


def content(url, headers=None):
    return file_at(url, headers).source().open().read()


@pytest.mark.parametrize(
    ("url", "covered"),
    [
        ("https://feeds.test/team/a.csv?x=../y", True),
        ("HTTPS://FEEDS.test.:443/team", True),
        ("https://feeds.test/other/../t%65am/a", True),
        ("https://a.b.cdn.test/x", True),
        ("https://bücher.cdn.test/x", True),
        ("https://feeds.test/team-b/a", False),
        ("https://feeds.test/team/../secret", False),
        ("https://feeds.test/team/%2e%2E/secret", False),
        ("https://feeds.test/team/..%2fsecret", False),
        ("https://feeds.test/team/%252e%252e/secret", False),
        ("https://feeds.test/team/..;/secret", False),
        ("https://feeds.test/team/..\\secret", False),
        ("https://feeds.test/team/a\r\nHost: b", False),
        ("https://feeds.test:8443/team/a", False),
        ("http://feeds.test/team/a", False),
        ("https://feeds.test.other.test/team/a", False),
        ("https://feeds.test@other.test/team/a", False),
        ("https://other.test#.cdn.test/", False),
        ("https://notcdn.test/", False),
        ("https://cdn.test/", False),
        ("https://*.cdn.test/", False),
        ("file:///team/a", False),
    ],
)
def test_a_grant_covers_parsed_and_normalised_addresses(scope, url, covered):
    grant("https://feeds.test/team")
    grant("https://*.cdn.test")
    if covered:
        assert check_url(WebAddress.parse(url)).scheme == "https"
    with pytest.raises(Refusal):
        check_url(WebAddress.parse(url), write=covered)


def test_the_command_grants_changes_and_withdraws_and_members_see_it(cast, site, pages, capsys):
    def listed():
        return [(each["address"], each["can_write"]) for each in site.get("grants/")["results"]]

    assert listed() == []
    call_command("grant", cast.tenant.slug, "s3://bills/2026")
    call_command("grant", cast.tenant.slug, "https://SIEM.test:443/in")
    call_command("grant", cast.tenant.slug, "https://siem.test/in", "--write")
    assert listed() == [("s3://bills/2026/", False), ("https://siem.test/in", True)]
    assert "read and write  https://siem.test/in" in capsys.readouterr().out
    assert "https://siem.test/in" in pages(cast.viewer).get(pages.url("tenants:grants")).text
    call_command("grant", cast.tenant.slug, "s3://bills/2026/", "--withdraw")
    assert listed() == [("https://siem.test/in", True)]
    for bad in ("siem.test", "https://*/", "https://a.test/*", "https://a.test/?k", "s3://"):
        with pytest.raises(CommandError):
            call_command("grant", cast.tenant.slug, bad)
    with acting(cast.tenant):
        assert AuditEntry.objects.filter(action="granted").count() == 3


def test_an_object_may_be_a_url_with_headers(site, remote):
    url = remote.serve("/feeds/codes.csv", TABLE)
    lookup = site.post("lookups/", {"name": "C", "key": "k", "object": url, "headers": SECRET})
    assert site.current(lookup) == [{"k": "a", "v": "1"}]
    assert remote.seen[0].headers["Authorization"] == "Bearer s3cret"
    assert "s3cret" not in json.dumps(site.get(f"lookups/{lookup['id']}/versions/"))
    outside = {"name": "D", "key": ["k"], "object": remote.serve("/other.csv", TABLE)}
    refused(lambda: site.post("lookups/", outside), "not granted", "/feeds/")
    for headers in ({"Host": "x"}, {"A": "s3cret\r\nB: c"}, {"Bearer s3cret": ""}, {"A": 1}, []):
        asked = {"name": "D", "key": ["k"], "object": url, "headers": headers}
        assert "s3cret" not in refused(lambda asked=asked: site.post("lookups/", asked)).text
    assert len(remote.seen) == 1


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_manifest_at_a_url_brings_its_parts(site, remote, layout):
    for name, body in delivery(layout, 1, ["a", "bb"]).items():
        body = body.encode() if isinstance(body, str) else body
        url = remote.serve(f"/feeds/my%20copy/{name}", body)
    asked = {"object": f"{url}?sig=key", "headers": SECRET}
    run = site.finish(
        site.post("runs/", {"pipeline": site.pipeline()["id"], "format": "csv", **asked})
    )
    assert (run["content"], [p["rows"] for p in run["parts"]]) == (b"in,n\na,1\nb,1\nb,1\n", [1, 2])
    assert [(s.path[-8:], s.headers["Authorization"]) for s in remote.seen] == 3 * [
        ("?sig=key", SECRET["Authorization"])
    ]
    assert site.finish(site.post(f"runs/{run['id']}/rerun/"))["content"] == run["content"]


def test_a_manifests_parts_are_asked_only_of_its_server_and_within_a_grant(site, network, remote):
    def start(*listed, at="/feeds/manifest.json"):
        url = remote.serve(at, json.dumps({"dataFiles": listed}).encode())
        return site.post("lookups/", {"name": "T", "key": ["k"], "object": url, "headers": SECRET})

    other = network.server()
    remote.serve("/feeds/a%20b.csv", TABLE)
    remote.serve("/feeds/empty.csv", b"")
    remote.serve("/feeds/moved.csv", redirect(other.serve("/b.csv", b"k,v\nb,2\n")))
    refused(lambda: start("a b.csv", "gone.csv"), "gone.csv", "missing", "404")
    assert StoredFile.objects.filter(name="a b.csv").count() == 0
    refused(lambda: start("../a.csv"), "out of its folder")
    refused(lambda: start("moved.csv"), "moved.csv", "not granted")
    grant(f"{remote.url}/one/manifest.json")
    refused(lambda: start("a.csv", at="/one/manifest.json"), "a.csv", "not granted")
    assert other.seen == []
    grant(other.url)
    lookup = start(f"{other.url}/a b.csv", "empty.csv", "moved.csv")
    assert [row["k"] for row in site.current(lookup)] == ["a", "b"]
    assert [(each.path, "Authorization" in each.headers) for each in other.seen] == [
        ("/b.csv", False)
    ]


def test_a_folder_at_a_url_is_refused(site, remote):
    url = remote.serve("/feeds/", b"<html><a href='a.csv'>")
    asked = {"pipeline": site.pipeline()["id"], "object": url}
    refused(lambda: site.post("runs/", asked), "cannot be listed", "manifest")


def test_another_tenants_grant_does_not_count(remote):
    url = remote.serve("/feeds/a", TABLE)
    with acting(Tenant.objects.create(name="B", slug="b")), pytest.raises(Refusal, match="grant"):
        content(url)


def test_each_redirect_needs_a_grant_and_secrets_stay_with_the_first_server(network, remote):
    other = network.server()
    url = remote.serve("/feeds/a", redirect("b"))
    remote.serve("/feeds/b", redirect(other.serve("/c", redirect(f"{remote.url}/feeds/d"))))
    remote.serve("/feeds/d", TABLE)
    with pytest.raises(Refusal, match=r"redirect .* not granted"):
        content(url, SECRET)
    assert other.seen == []
    grant(other.url)
    assert content(url, SECRET) == TABLE
    assert ["Authorization" in each.headers for each in remote.seen[2:]] == [True, True, False]
    assert "Authorization" not in other.seen[0].headers


@pytest.mark.parametrize(
    ("respond", "words"),
    [
        (answer(status=401), "401 Unauthorized"),
        (answer(TABLE, 500), "500"),
        (answer(TABLE, 206), "206"),
        (answer(status=304), "304"),
        (answer(b" \n"), "empty"),
        (answer(b"\n<!DOCTYPE html><p>Sign in"), "HTML"),
        (answer(TABLE, Content_Length=900), "cut short"),
        (answer(TABLE, Content_Length=2000), "size limit"),
        (trickle(b"HTTP/1.1 200 OK\r\n\r\n" + b"a" * (1 << 20)), "size limit"),
        (redirect("/feeds/a"), "redirects over 5"),
        (redirect("/private"), "not granted"),
        (redirect("ftp://feeds.test/a"), "cannot be used"),
        (hang_up, "closed the connection"),
        (hang, "limit of 0.3 seconds"),
        (trickle(b"HTTP/1.1 200 OK\r\nX: "), "limit of 0.3 seconds"),
        (trickle(b"HTTP/1.1 200 OK\r\n\r\n"), "limit of 0.3 seconds"),
    ],
)
def test_a_bad_answer_is_refused_without_the_query(remote, settings, respond, words):
    settings.FETCH_SECONDS = 0.3 if "seconds" in words else 30
    with pytest.raises(Refusal, match=words) as caught:
        fetch(remote.serve("/feeds/a", respond) + "?key=s3cret", {}, 1000)
    assert "s3cret" not in caught.value.message


def test_a_server_that_is_away_or_unknown_is_named(remote):
    remote.close()
    with pytest.raises(Refusal, match="does not take connections"):
        content(f"{remote.url}/feeds/a")
    grant("https://unknown.test")
    with pytest.raises(Refusal, match="not found"):
        content("https://unknown.test/a")


def test_a_connection_is_kept(remote):
    url = remote.serve("/feeds/a", TABLE)
    assert content(url) == content(url)
    assert len({each.client_port for each in remote.seen}) == 1


@pytest.mark.parametrize(
    "number",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.7.7", "100.64.0.1"),
        *("0.0.0.0", "224.0.0.1", "::1", "::", "fe80::1", "fd00::1", "fec0::1", "ff02::1"),
        *("::ffff:10.1.2.3", "::10.1.2.3", "64:ff9b::a01:203", "2002:a01:203::"),
    ],
)
def test_a_wildcard_grant_connects_to_no_private_address(network, scope, number):
    grant("https://*.cdn.test")
    network.names["a.cdn.test"] = ["1.2.3.4", number]
    with pytest.raises(Refusal, match="private or link-local"):
        content("https://a.cdn.test/a")
    assert network.tried == []


def test_addresses_on_the_internet_are_public():
    assert all(map(is_public, ["1.2.3.4", "2a00::1", "::ffff:1.2.3.4", "64:ff9b::102:304"]))


def test_the_address_that_was_checked_is_the_one_connected_to(network, remote, monkeypatch):
    """The name's second answer would be a private one. The test's server stands for the public."""
    monkeypatch.setattr(connections, "is_public", lambda number: number == "127.0.0.1")
    network.names["a.cdn.test"] = iter([["127.0.0.1"], ["10.1.2.3"]]).__next__
    grant(f"http://*.cdn.test:{remote.server_port}")
    remote.serve("/a", answer(TABLE, Connection="close"))
    url = f"http://a.cdn.test:{remote.server_port}/a"
    assert content(url) == TABLE
    assert remote.seen[0].headers["Host"] == f"a.cdn.test:{remote.server_port}"
    with pytest.raises(Refusal, match="private"):
        content(url)
    assert network.tried == ["127.0.0.1"]


def test_a_wildcard_gains_nothing_from_a_named_grants_connection_or_redirect(network, remote):
    network.names["a.cdn.test"] = ["127.0.0.1"]
    origin = f"http://a.cdn.test:{remote.server_port}"
    grant(f"{origin}/named/")
    grant(origin.replace("a.", "*."))
    remote.serve("/named/a", TABLE)
    remote.serve("/named/b", redirect("/other"))
    assert content(f"{origin}/named/a") == TABLE
    for path in ("/other", "/named/b"):
        with pytest.raises(Refusal, match="private"):
            content(origin + path)
    assert [each.path for each in remote.seen] == ["/named/a", "/named/b"]


def test_certificates_are_verified(network, scope, tmp_path, monkeypatch, settings):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=feeds.test"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.DNSName("feeds.test")])
    certificate = builder.add_extension(names, False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (path := tmp_path / "server.pem").write_bytes(certificate.public_bytes(pem) + private)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(path)
    server = network.server(tls)
    network.names["feeds.test"] = ["127.0.0.1"]
    by_number = server.serve("/a", TABLE)
    grant(by_number)
    grant(by_name := by_number.replace("127.0.0.1", "feeds.test"))
    with pytest.raises(Refusal, match=r"certificate.*self.signed"):
        content(by_name)
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    with pytest.raises(Refusal, match=r"certificate.*mismatch"):
        content(by_number)
    assert content(by_name) == TABLE
    server.serve("/a", trickle(b"HTTP/1.1 200 OK\r\n\r\n"))
    settings.FETCH_SECONDS = 0.3
    with pytest.raises(Refusal, match="within the limit"):
        content(by_name)


def test_stored_headers_need_the_sites_key(settings):
    stored = encrypt(SECRET)
    assert "s3cret" not in stored
    assert decrypt(stored) == SECRET
    settings.SECRET_KEY = "another"
    with pytest.raises(Refusal, match="Enter them again"):
        decrypt(stored)


def test_waiting_tenants_leave_threads_for_others(db, settings, monkeypatch):
    monkeypatch.setattr(slots, "QUICK_SECONDS", 0)
    settings.WEB_THREADS, limit = 8, slots.Slots()

    def take_all(held, slug):
        with acting(Tenant(id=slug)):
            for count in range(8):
                try:
                    held.enter_context(limit.holding())
                except TryLater:
                    return count
        return 8

    with ExitStack() as held:
        assert [take_all(held, slug) for slug in "abcd"] == [3, 2, 1, 0]
    with ExitStack() as held:  # those three are now known to be slow
        assert [take_all(held, slug) for slug in "abcd"] == [3, 1, 1, 1]
