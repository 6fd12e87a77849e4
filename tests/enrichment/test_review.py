"""Under review, nothing reaches the rules until a second member has approved it."""

import pytest
from django.core.management import call_command

from ingestion.models import Fix
from lookupsite.tenants.models import Role
from lookupsite.tenants.scope import acting, all_tenants
from lookupsite.tenants.tokens import create_token
from tests.enrichment.test_refreshes import address as address
from tests.enrichment.test_refreshes import check
from tests.support.site import LocalSite, refused, rule

FIRST = [{"k": "a", "v": "2"}]


@pytest.fixture
def admin(site, cast):
    return site.as_user(cast.admin)


@pytest.fixture
def lookup(site, admin):
    made = site.lookup("k,v\na,1\n", name="Towers")
    site.version(made, "k,v\na,2\n")
    return admin.post(f"lookups/{made['id']}/", {"review": True}, "PATCH")


def act(site, lookup, number, action="activate", **given):
    return site.post(f"lookups/{lookup['id']}/versions/{number}/{action}/", given)


def propose(site, lookup):
    return site.post(f"lookups/{lookup['id']}/edits/", {"put": [{"k": "a", "v": "3"}]})


def test_only_an_admin_switches_it_and_that_is_audited(site, admin, lookup):
    path = f"lookups/{lookup['id']}/"
    refused(lambda: site.post(path, {"review": False}, "PATCH"), "admin", status=(403,))
    assert site.post(path, site.get(path), "PATCH")["review"] is True
    refused(lambda: admin.send("DELETE", f"{path}?confirm=true"), "review off", status=(403,))
    refused(lambda: site.post(path, {"name": "Old"}, "PATCH"), "renamed", status=(403,))
    admin.post(path, {"review": False}, "PATCH")
    assert admin.get("audit/", search="turned review off")["count"] == 1
    assert propose(site, lookup)["status"] == "active"


CHANGES = {
    "edit": propose,
    "file": lambda site, it: site.version(it, "k,v\nb,3\n"),
    "merge": lambda site, it: site.version(it, "k,v\nb,3\n", mode="merge"),
    "column": lambda site, it: site.post(f"lookups/{it['id']}/edits/", {"add_columns": ["w"]}),
    "key": lambda site, it: site.post(f"lookups/{it['id']}/", {"key": ["v"]}, "PATCH"),
    "rollback": lambda site, it: act(site, it, 1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_every_change_waits_for_another_member(site, cast, admin, lookup, mailoutbox, change):
    CHANGES[change](site, lookup)
    path = f"lookups/{lookup['id']}/"
    assert (site.get(path)["active_version"], site.current(lookup)) == (2, FIRST)
    assert [mail.to for mail in mailoutbox] == [[cast.admin.email]]
    assert [
        [each["number"] for each in who.get("reviews/")["results"]] for who in (site, admin)
    ] == [[], [3]]
    with acting(cast.tenant):
        nobody = LocalSite(create_token("Script", Role.ADMIN)[1])
    for who in (site, site.as_user(cast.editor), site.as_user(cast.viewer), nobody):
        refused(lambda who=who: act(who, lookup, 3), status=(403,))
    approved = act(admin, lookup, 3, comment="Looks right")
    assert (approved["status"], approved["approved_by"]) == ("active", cast.admin.email)
    assert mailoutbox[-1].to == [cast.editor.email]
    assert "Looks right" in mailoutbox[-1].body


def test_a_template_and_the_command_line_wait_too(site, admin, tmp_path):
    template = "Lookup Type,Lookup Key,Lookup Value\nOwners,a,{}\n"
    [lookup] = site.upload("lookups/template/", template.format(1))["lookups"]
    admin.post(f"lookups/{lookup['id']}/", {"review": True}, "PATCH")
    site.upload("lookups/template/", template.format(2))
    (file := tmp_path / "owners.csv").write_text("Lookup Key,Lookup Value\na,3\n")
    call_command("import_lookup", "Owners", file, "--tenant=finance")
    versions = site.get(f"lookups/{lookup['id']}/versions/")["results"]
    assert [each["status"] for each in versions] == ["held", "held", "active"]


def test_a_rollback_that_two_members_ask_for_is_made(site, admin, lookup):
    pipeline = site.pipeline(rule(lookup))
    assert [act(site, lookup, 1)["number"] for _ in "12"] == [3, 3]
    assert site.enrich(pipeline, {"in": "a"})["out"] == 2
    assert act(admin, lookup, 1)["status"] == "active"
    assert site.enrich(pipeline, {"in": "a"})["out"] == 1


def test_a_rule_cannot_pin_what_is_not_approved(site, lookup):
    propose(site, lookup)
    refused(lambda: site.pipeline(rule(lookup) | {"version": 3}), "held")


def test_a_failed_file_stays_its_authors_when_another_fixes_it(site, admin, lookup):
    refused(lambda: site.version(lookup, "k,v\na,3\na,4\n"))
    act(admin, lookup, 3, "retry", duplicates="last")
    for who in (site, admin):
        refused(lambda who=who: act(who, lookup, 4), "is yours", status=(403,))


def test_a_version_on_its_way_is_caught_when_review_is_turned_on(site, admin):
    lookup = site.lookup("k,v\na,2\n")
    with site.jobs_held():
        site.upload(f"lookups/{lookup['id']}/versions/", "k,v\na,3\n")
        admin.post(f"lookups/{lookup['id']}/", {"review": True}, "PATCH")
    assert site.current(lookup) == FIRST


def test_turning_down_discards_and_tells_the_author_why(site, cast, admin, lookup, mailoutbox):
    propose(site, lookup)
    act(admin, lookup, 3, "reject", comment="Wrong tower")
    assert site.get(f"lookups/{lookup['id']}/")["latest_version"] == 2
    assert (mailoutbox[-1].to, "Wrong tower" in mailoutbox[-1].body) == ([cast.editor.email], True)
    assert admin.get("audit/", search="Wrong tower")["count"] == 1


def test_the_pages_let_only_another_member_approve(site, cast, pages, lookup):
    propose(site, lookup)
    address = pages.url("enrichment:activate", lookup["id"], 3)
    assert pages(cast.editor).post(address).status_code == 403
    assert "Nothing waits for you" in pages(cast.editor).get(pages.url("enrichment:reviews")).text
    assert "Towers, version 3" in pages(cast.admin).get(pages.url("enrichment:reviews")).text
    page = pages(cast.admin).post(address, {"comment": "Fine"}, follow=True).text
    assert f"Approved by {cast.admin.email}: Fine" in page


def test_a_fix_from_unmatched_waits_and_then_runs_the_file_again(site, admin, lookup):
    run = site.run(site.pipeline(rule(lookup)), "in\nb\n")
    fix = site.post(f"runs/{run['id']}/fixes/", {"rows": [{"k": "b", "v": "5"}]})
    path = f"runs/{run['id']}/fixes/{fix['id']}/"
    assert "wait for review" in site.get(path)["error"]
    with all_tenants():
        Fix.objects.update(error="As another release worded it.")
    assert (site.current(lookup), site.get("runs/")["count"]) == (FIRST, 1)
    refused(lambda: act(site, lookup, 3), status=(403,))
    act(admin, lookup, 3)
    assert site.finish(site.get("runs/")["results"][0])["content"] == b"in,out\nb,5\n"


def test_a_fix_that_is_turned_down_says_so(site, cast, admin, pages, lookup):
    run = site.run(site.pipeline(rule(lookup)), "in\nb\n")
    fix = site.post(f"runs/{run['id']}/fixes/", {"rows": [{"k": "b", "v": "5"}]})
    page = pages.url("ingestion:unmatched", run["id"])
    assert "wait for review" in pages(cast.editor).get(page).text
    act(admin, lookup, 3, "reject", comment="It is 6.")
    fix = site.get(f"runs/{run['id']}/fixes/{fix['id']}/")
    error = f"The rows were turned down by {cast.admin.email}. It is 6."
    assert (fix["status"], fix["error"], site.get("runs/")["count"]) == ("failed", error, 1)
    text = pages(cast.editor).get(page).text
    assert (error in text, "wait for review" in text) == (True, False)


def test_the_mailed_link_to_a_version_that_was_turned_down_says_so(
    site, admin, pages, cast, lookup
):
    propose(site, lookup)
    act(admin, lookup, 3, "reject")
    page = pages(cast.editor).get(pages.url("enrichment:version", lookup["id"], 3))
    assert (page.status_code, "was turned down" in page.text) == (404, True)


def test_the_reviewer_is_told_that_the_key_would_change(site, cast, pages, lookup):
    number = site.version(lookup, "k,v\na,1\n", key="v")["number"]
    page = pages(cast.admin).get(pages.url("enrichment:version", lookup["id"], number)).text
    assert "The key has changed, from k to v." in page


def test_a_refresh_waits_and_counts_as_the_work_of_whoever_set_it_up(site, admin, lookup, address):
    site.post(f"lookups/{lookup['id']}/refresh/", {"address": address, "minutes": 5}, "PUT")
    assert check(site, lookup) == (3, "held")
    refused(lambda: act(site, lookup, 3), "is yours", status=(403,))
    assert act(admin, lookup, 3)["rows"] == 4


def test_a_save_leaves_its_mail_to_the_workers(site, lookup, mailoutbox):
    with site.jobs_held():
        assert propose(site, lookup)["status"] == "held"
        assert mailoutbox == []
    assert len(mailoutbox) == 1


def test_an_approval_leaves_the_run_of_a_fix_to_the_workers(site, admin, lookup):
    run = site.run(site.pipeline(rule(lookup)), "in\nb\n")
    site.post(f"runs/{run['id']}/fixes/", {"rows": [{"k": "b", "v": "5"}]})
    act(admin, lookup, propose(site, lookup)["number"])  # so the fix is laid over a newer version
    with admin.jobs_held():
        assert act(admin, lookup, 3)["status"] == "active"
        assert admin.get("runs/")["count"] == 1
    assert site.finish(site.get("runs/")["results"][0])["content"] == b"in,out\nb,5\n"
