import re

from playwright.sync_api import expect

from tests.support.browser import check_accessibility, open_page, screenshot
from tests.support.cast import PASSWORD
from tests.support.processes import eventually


def test_signing_in_for_a_mailed_link_lands_on_a_page_that_starts_the_download(browser, live):
    user = f"User.objects.get(email={live.email!r})"
    live.server.command("shell", "-c", f"u = {user}; u.set_password({PASSWORD!r}); u.save()")
    lookup = live.site.lookup("k,v\na,1\n")
    live.site.post("exports/", {"lookup": lookup["id"], "notify": [live.email]})
    text = eventually(live.mail)[-1].get_body("plain").get_content()
    with open_page(browser) as page:
        page.goto(re.search(r"http\S+/link/", text)[0])
        page.get_by_label("Email").fill(live.email)
        page.get_by_label("Password").fill(PASSWORD)
        with page.expect_download() as started:
            page.keyboard.press("Enter")
        assert started.value.path().read_text().split() == ["k,v", "a,1"]
        expect(page.get_by_role("heading", name="Your download is starting")).to_be_visible()
        screenshot(page, "download-landing")
        check_accessibility(page)
