import re

from playwright.sync_api import expect

from tests.support.browser import check_accessibility, give_files, screenshot
from tests.support.processes import eventually
from tests.support.site import records, rule

TOWERS = "Service,Tower\nDisks,Storage\nFunctions,Compute\n"
BILL = "Service Name,Cost\nDisks,40\nFunctions,30\nFunction,12\nQueues,9\nDNS,5\nCDN,3\nVPN,-1\n"
PASTE = """text => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text", text);
  const event = new ClipboardEvent("paste", { clipboardData, bubbles: true });
  document.activeElement.dispatchEvent(event);
}"""


def look(page, name):
    screenshot(page, f"runs-{name}")
    check_accessibility(page)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def choose_files(page, **texts):
    files = [
        {"name": f"{name}.csv", "mimeType": "text/csv", "buffer": text.encode()}
        for name, text in texts.items()
    ]
    give_files(page, files)


def test_a_new_user_goes_from_nothing_to_the_file_behind_the_mails_button(page, live):
    follow(page, "Upload a table")
    choose_files(page, towers=TOWERS)
    expect(page.get_by_text("The key is Service.")).to_be_visible()
    press(page, "Create lookup")
    expect(page.get_by_role("article")).to_contain_text("2 rows")

    follow(page, "Towers")
    follow(page, "Use in a new pipeline")
    page.get_by_label("Name", exact=True).fill("Cloud bill")
    choose_files(page, bill=BILL)
    expect(page.locator("input[name=upload]")).to_have_value(re.compile(".+"))
    press(page, "Create pipeline")
    expect(page.locator("#preview")).to_contain_text("2 of 7 records match")
    press(page, "Save rule")

    follow(page, "Run a file")
    choose_files(page, bill=BILL)
    expect(page.get_by_role("cell", name="Storage")).to_be_visible()
    look(page, "preview")
    press(page, "Start run")
    expect(page.get_by_role("link", name="Download file")).to_be_visible()

    [mail] = eventually(live.mail)
    inbox = page.context.new_page()
    inbox.set_content(mail.get_body(["html"]).get_content())
    with inbox.expect_download() as download:
        follow(inbox, "Download file")
    assert download.value.suggested_filename == "bill-enriched.csv"
    towers = [row["Tower"] for row in records(download.value.path().read_bytes())]
    assert towers == ["Storage", "Compute", "", "", "", "", ""]


def test_a_bill_goes_from_70_to_100_percent_mapped_by_cost(page, live):
    towers = live.site.lookup(TOWERS, "Service", name="Towers")
    match = {"field": "Service Name", "column": "Service"}
    pipeline = live.site.pipeline(
        {"name": "r", "lookup": "Towers", "match": [match]}, weight="Cost"
    )
    first = live.url(f"runs/{live.site.run(pipeline, BILL)['id']}/")
    page.goto(first)
    expect(page.get_by_role("region", name="Counts", exact=True)).to_contain_text("70%")
    page.get_by_role("cell", name="Queues").click()
    expect(page.get_by_role("dialog")).to_contain_text("There is no row in which “Queues”")
    look(page, "explain")
    page.keyboard.press("Escape")

    follow(page, "Map what is missing")
    expect(page.get_by_text("“Functions”, which differs by a typo")).to_be_visible()
    expect(page.get_by_label("Tower for Function")).to_be_empty()
    press(page, "Use Compute")
    page.get_by_label("Tower for Queues").fill("Messaging")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Tower for DNS")).to_be_focused()
    page.evaluate(PASTE, "Names\nEdge\n")
    page.get_by_label("Tower for all those left blank").press_sequentially("Net")
    expect(page.locator("output")).to_have_text("5 of 5 filled in, which is 30% of the total.")
    look(page, "unmatched")
    page.set_viewport_size({"width": 390, "height": 1400})
    expect(page.get_by_label("Tower for Queues")).to_be_in_viewport(ratio=1)
    press(page, "Save 5 rows and run again")

    expect(page.get_by_text("was 70% 100%")).to_be_visible()
    added = [row["Tower"] for row in live.site.rows(towers, 2)[2:]]
    assert added == ["Compute", "Messaging", "Names", "Edge", "Net"]
    page.get_by_label("Search the rows").fill("messag")
    expect(page.locator("#rows tbody tr")).to_have_count(1)
    page.go_back()
    expect(page).to_have_url(f"{first}unmatched/")
    page.goto(first)
    expect(page.get_by_text("This run is stale.")).to_be_visible()


def test_several_files_are_checked_mended_with_an_alias_started_and_filtered(page, live):
    live.site.pipeline(rule(live.site.lookup("k,v\na,b\n"), field="Service"))
    page.goto(live.url("runs/new/"))
    choose_files(page, may="Service,n\na,1\nNULL,1\na,1,extra\n", june="n,Service Id\n1,a\n")
    expect(page.get_by_text("Would fail")).to_be_visible()
    page.expected_errors.append("status of 400")
    press(page, "Preview may.csv")
    expect(page.get_by_role("heading", name="Preview of may.csv")).to_be_visible()
    press(page, "Preview june.csv")
    expect(page.get_by_label("Read “Service” from")).to_have_value("")
    press(page, "Add this alias to the pipeline")
    expect(page.get_by_text("Choose the header that holds “Service”.")).to_be_visible()
    look(page, "several")
    page.get_by_label("Read “Service” from").select_option("Service Id")
    press(page, "Add this alias to the pipeline")
    expect(page.get_by_text("Ready", exact=True)).to_have_count(2)
    press(page, "Preview may.csv")
    press(page, "Count it as empty in this pipeline")
    expect(page.get_by_text("Rules will read NULL")).to_be_hidden()
    press(page, "Start run")
    expect(page.locator("#runs").get_by_text("Done")).to_have_count(2)
    page.get_by_label("File name").fill("MAY")
    expect(page.locator("#runs tbody tr")).to_have_count(1)
    expect(page.locator("#runs")).to_contain_text("1 rejected")
    look(page, "list")
    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator("#runs time")).to_be_in_viewport()


def test_a_double_click_starts_one_run(page, live):
    live.site.pipeline()
    page.goto(live.url("runs/new/"))
    choose_files(page, bill=BILL)
    expect(page.get_by_role("cell", name="Queues")).to_be_visible()
    page.get_by_role("button", name="Start run").evaluate("b => { b.click(); b.click(); }")
    expect(page.get_by_role("link", name="Download file")).to_be_visible()
    assert live.site.get("runs/")["count"] == 1


def open_unmatched(page, live, count):
    lookup = live.site.lookup("k,v\na,b\n")
    text = "in\n" + "".join(f"key{number}\n" for number in range(1, count + 1))
    run = live.site.run(live.site.pipeline(rule(lookup)), text)
    page.goto(live.url(f"runs/{run['id']}/unmatched/"))
    return lookup


def box(page, number):
    return page.get_by_label(f"v for key{number}", exact=True)


def test_a_long_paste_reaches_across_pages_and_says_what_it_did(page, live):
    lookup = open_unmatched(page, live, 251)
    cells = ["two\nlines", '12" pipe', *(f"answer {number}" for number in range(4, 252))]
    box(page, 2).focus()
    page.evaluate(PASTE, "\r\n".join(['"two\nlines"', *cells[1:], "spare", ""]))
    expect(page.locator(".toasts")).to_have_text(
        "Pasted 250 lines, 151 of them on later pages. "
        "Left out: the last 1 line, as the list ends there."
    )
    follow(page, "Last")
    expect(box(page, 251)).to_have_value("answer 251")
    press(page, "Save 250 rows and run again")
    expect(page.get_by_text("was 0% 99.6%")).to_be_visible()
    assert [row["v"] for row in live.site.current(lookup)[1:]] == cells


def test_answers_outlive_paging_back_an_ended_sign_in_and_another_editor(page, live):
    lookup = open_unmatched(page, live, 102)
    address = page.url
    page.expected_errors += ["status of 400", "status of 401"]
    page.on("dialog", lambda dialog: dialog.accept())
    box(page, 1).fill("first")
    follow(page, "Next")
    box(page, 101).fill("second")
    box(page, 102).fill("mine")
    follow(page, "Result")
    expect(page.locator("#rows")).to_be_visible()
    page.go_back()
    expect(box(page, 101)).to_have_value("second")

    cookies = page.context.cookies()
    page.context.clear_cookies(name="sessionid")
    press(page, "Save 3 rows and run again")
    expect(page.locator("#sign-in")).to_be_visible()
    page.keyboard.press("Escape")
    page.context.add_cookies(cookies)

    live.site.version(lookup, "k,v\nkey102,theirs\n", mode="merge")
    press(page, "Save 3 rows and run again")
    expect(page.get_by_role("alert")).to_contain_text("“key102” now has “theirs”")
    look(page, "mapped-since")
    press(page, "Save 2 rows and run again")
    expect(page.get_by_role("region", name="Counts", exact=True)).to_be_visible()
    assert [row["v"] for row in live.site.current(lookup)] == ["b", "theirs", "first", "second"]
    page.goto(address)
    expect(page.locator("output")).to_be_empty()
