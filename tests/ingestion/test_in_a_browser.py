import re

from playwright.sync_api import expect

from tests.support.browser import check_accessibility, screenshot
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
DOUBLE_CLICK = """button => {
  const sent = [];
  addEventListener("submit", event => sent.push(!event.defaultPrevented) && event.preventDefault());
  button.click();
  button.click();
  return sent;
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
    page.locator("input[type=file]").set_input_files(files)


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
    expect(page.get_by_label("Read “Service” from")).to_have_value("Service Id")
    screenshot(page, "runs-several")
    press(page, "Add this alias to the pipeline")
    expect(page.get_by_text("Ready", exact=True)).to_have_count(2)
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


def test_a_double_click_sends_the_form_once(page, live):
    live.site.pipeline()
    page.goto(live.url("runs/new/"))
    assert page.get_by_role("button", name="Start run").evaluate(DOUBLE_CLICK) == [True, False]
