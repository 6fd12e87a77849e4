import re

from playwright.sync_api import expect

from tests.support.browser import check_accessibility, open_page, screenshot
from tests.support.cast import PASSWORD
from tests.support.processes import eventually


def look(page, name):
    check_accessibility(page)
    screenshot(page, name)


def test_an_admin_invites_a_colleague_who_joins_and_is_removed(browser, live, page):
    email = f"colleague@{live.slug}.example.com"
    page.goto(live.url("members/"))
    page.get_by_label("Email").fill(email)
    page.get_by_role("button", name="Send invitation").click()
    expect(page.get_by_text("invited", exact=True)).to_be_visible()
    look(page, "members")
    text = eventually(lambda: live.mail(email))[0].get_body("plain").get_content()

    with open_page(browser) as theirs:
        theirs.goto(re.search(r"http\S+", text)[0])
        look(theirs, "invitation")
        for field in theirs.get_by_label("New password").all():
            field.fill(PASSWORD)
        theirs.get_by_role("button", name="Join").click()
        theirs.get_by_label("Your account").click()
        theirs.get_by_role("button", name="Sign out").click()
        theirs.get_by_label("Email").fill(email)
        theirs.get_by_label("Password").fill("a wrong one")
        theirs.keyboard.press("Enter")
        expect(theirs.get_by_text("do not match")).to_be_visible()
        look(theirs, "sign-in")
        theirs.get_by_label("Password").fill(PASSWORD)
        theirs.keyboard.press("Enter")
        theirs.wait_for_url(live.url("**"))

        page.reload()
        page.get_by_label(f"Actions for {email}").click()
        page.get_by_role("button", name="Remove").click()
        page.get_by_role("dialog").get_by_role("button", name="Remove").click()
        expect(page.get_by_text("is removed")).to_be_visible()
        theirs.goto(live.server.address)
        expect(theirs.get_by_text("You are not in any tenant")).to_be_visible()
        look(theirs, "no-tenant")
    page.goto(live.url("audit/?search=colleague"))
    expect(page.get_by_role("row")).to_have_count(4)
    look(page, "audit")


def test_a_new_token_works_in_the_api_reference(live, page):
    page.goto(live.url("tokens/"))
    page.get_by_label("Name").fill("Monthly script")
    page.get_by_role("button", name="Create token").click()
    expect(page.locator("#secret")).to_be_visible()
    secret = page.locator("#secret").inner_text()
    look(page, "tokens")

    page.get_by_role("link", name="API reference").last.click()
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".auth-container input").fill(secret)
    page.get_by_role("button", name="Apply credentials").click()
    page.locator(".auth-container").get_by_role("button", name="Close").click()
    page.locator("#operations-members-members_list .opblock-summary-control").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text(live.email)
    screenshot(page, "api-reference")


def test_a_second_click_on_join_sends_nothing_and_a_stale_withdraw_says_so(browser, live, page):
    page.expected_errors.append("404")
    email = f"hasty@{live.slug}.example.com"
    live.site.post("invitations/", {"email": email, "role": "viewer"})
    page.goto(live.url("members/"))
    text = eventually(lambda: live.mail(email))[0].get_body("plain").get_content()
    with open_page(browser) as theirs:
        theirs.goto(re.search(r"http\S+", text)[0])
        for field in theirs.get_by_label("New password").all():
            field.fill(PASSWORD)
        methods = []
        theirs.on("request", lambda request: methods.append(request.method))
        twice = "button => { button.click(); setTimeout(() => button.click(), 30); }"
        theirs.get_by_role("button", name="Join").evaluate(twice)
        theirs.wait_for_url(live.url("**"))
        assert methods.count("POST") == 1
    page.get_by_label(f"Actions for {email}").click()
    page.get_by_role("button", name="Withdraw").click()
    expect(page.get_by_text("so nothing was done")).to_be_visible()


def test_the_tables_of_the_settings_fit_a_phone(live, page):
    page.set_viewport_size({"width": 375, "height": 700})
    for name in ("members", "tokens", "audit"):
        page.goto(live.url(f"{name}/"))
        screenshot(page, f"phone-{name}")
        assert page.locator(".table-wrap").evaluate("e => e.scrollWidth - e.clientWidth") == 0, name
