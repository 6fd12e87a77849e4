from playwright.sync_api import expect

from tests.support.browser import check_accessibility, screenshot
from tests.support.processes import eventually
from tests.support.site import rule


def test_a_feed_and_a_destination_are_set_up_in_the_pages(page, live, network):
    remote, site = network.server(), live.site
    live.server.command("grant", live.slug, remote.url, "--write", check=True)
    lookup = site.lookup("k,v\na,1\n")
    pipeline = site.pipeline(rule(lookup))
    site.enrich(pipeline, [{"in": "a"}, {"in": "b"}])

    page.goto(live.url(f"lookups/{lookup['id']}/"))
    page.get_by_label("More actions").first.click()
    page.get_by_role("button", name="Refresh from a URL").click()
    page.get_by_label("URL or object").fill(remote.serve("/feed", b"k,v\na,1\nb,2\n"))
    page.get_by_label("Headers to send").fill("X-Key: s3cret")
    screenshot(page, "refresh-dialog")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("button", name="Check now").click()
    expect(page.locator("#refresh")).to_contain_text("Last changed")
    screenshot(page, "refresh")

    eventually(lambda: site.get(f"pipelines/{pipeline['id']}/usage/")["records"])
    page.goto(live.url(f"pipelines/{pipeline['id']}/"))
    page.get_by_role("button", name="Set a destination").click()
    page.get_by_label("URL", exact=True).fill(remote.serve("/in", b""))
    page.locator("#dialog").get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Send a test event").click()
    expect(page.locator("#destination")).to_contain_text("accepted the test event")
    expect(page.locator("figure", has_text="Daily match rate of r")).to_contain_text("50%")
    page.get_by_text("Settings for Fluent Bit").click()
    screenshot(page, "destination")
    check_accessibility(page)
    assert [each.path for each in remote.seen][-1] == "/in"
