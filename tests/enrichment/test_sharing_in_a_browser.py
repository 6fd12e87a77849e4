from playwright.sync_api import expect

from tests.enrichment.test_in_a_browser import cell, follow, look, open_lookup, press
from tests.support.site import rule

PASTE = """(box, text) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  const event = { clipboardData, bubbles: true, cancelable: true };
  box.dispatchEvent(new ClipboardEvent("paste", event));
}"""


def paste(page, text):
    page.locator(":focus").evaluate(PASTE, text)


def cells(live, lookup):
    return [list(row.values()) for row in live.site.current(lookup)]


def test_a_table_is_typed_and_a_block_is_pasted_into_it(page, live):
    follow(page, "Upload a table")
    follow(page, "Type or paste")
    page.get_by_label("Name", exact=True).fill("Towers")
    page.get_by_label("Cells").last.fill("Service, Tower")
    expect(page.get_by_role("checkbox", name="Service")).to_be_checked()
    look(page, "typed")
    press(page, "Create lookup")
    press(page, "Add row")
    paste(page, "a\tb\tc\n")
    expect(page.get_by_text("the block is too wide")).to_be_visible()
    paste(page, '007\t"two\r\nlines"\r\nCDN\t"Net" work\r\nVM\t\r\n')
    expect(page.get_by_text("3 unsaved rows")).to_be_visible()
    page.get_by_label("Tower", exact=True).last.press("Control+Enter")
    page.keyboard.press("Enter")
    expect(cell(page, "CDN")).to_be_visible()
    expect(page.get_by_text("Saved as version 2")).to_be_visible()
    [lookup] = live.site.get("lookups/")["results"]
    assert cells(live, lookup) == [["007", "two\nlines"], ["CDN", '"Net" work'], ["VM", ""]]


def test_the_editor_moves_by_keyboard_and_changes_columns(page, live):
    lookup = live.site.lookup("k,v,note\na,A,x\nb,B,y\nc,C,z\n")
    pipeline = live.site.pipeline(rule(lookup))
    open_lookup(page, live, lookup, "?edit=1")
    page.get_by_label("Rename the column v").fill("Value")
    press(page, "Drop the column note")
    press(page, "Add column")
    page.keyboard.type("Owner")
    page.get_by_label("k", exact=True).first.click()
    for key in ("End", "ArrowRight", "ArrowDown", "1", "ArrowRight", "m", "Enter", "x", "Escape"):
        page.keyboard.press(key)
    paste(page, "one\ntwo\n")
    expect(page.get_by_text("past the last row")).to_be_visible()
    page.get_by_label("Owner", exact=True).first.focus()
    paste(page, "you\n")
    page.get_by_label("Search every cell").fill("b")
    expect(page.get_by_text("1 row holds")).to_be_visible()
    expect(page.get_by_label("Owner", exact=True)).to_have_value("m")
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(page.get_by_text("2 unsaved rows, 3 unsaved columns")).to_be_visible()
    look(page, "columns")
    press(page, "Save as a new version")
    expect(page.get_by_text("Saved as version 2")).to_be_visible()
    assert list(live.site.current(lookup)[0]) == ["k", "Value", "Owner"]
    assert cells(live, lookup) == [["a", "A", "you"], ["b", "1", "m"], ["c", "C", ""]]
    assert live.site.enrich(pipeline, {"in": "b"})["out"] == "1"


def test_a_change_is_reviewed_and_the_table_is_used_elsewhere(page, live, tmp_path):
    lookup = live.site.lookup("k,v\na,Compute\n", name="Towers")
    open_lookup(page, live, lookup)
    press(page, "Turn review on")
    expect(page.get_by_text("Review is on")).to_be_visible()
    for tower in ("Wrong", "Network"):
        (file := tmp_path / "towers.csv").write_text(f"k,v\na,{tower}\n")
        live.server.command("import_lookup", "Towers", file, "--tenant", live.slug, check=True)
    page.goto(live.url("lookups/"))
    follow(page, "Review (2)")
    look(page, "reviews")
    follow(page, "Towers, version 2")
    page.get_by_label("Comment for").fill("Not that one")
    look(page, "decision")
    press(page, "Turn down and discard")
    follow(page, "Review it")
    press(page, "Approve")
    expect(page.get_by_text(f"Approved by {live.email}")).to_be_visible()
    assert live.site.get("audit/", search="Not that one")["count"] == 1
    press(page, "Delete old versions")
    look(page, "prune")
    press(page, "Delete")
    expect(page.get_by_text("Deleted 1 version.")).to_be_visible()
    follow(page, "Use elsewhere")
    page.get_by_label("What it is for").fill("Budget sheet")
    press(page, "Create read link")
    expect(page.get_by_text("=IMPORTDATA(")).to_be_visible()
    look(page, "elsewhere")
    url = page.locator("#url").inner_text()
    assert live.site.http.request("GET", url).data == b"k,v\na,Network\n"
    press(page, "End Budget sheet")
    press(page, "End link")
    expect(page.get_by_text("Its address")).to_be_visible()
    assert live.site.http.request("GET", url).status == 404
