from playwright.sync_api import expect

from tests.support.browser import check_accessibility, give_files, screenshot
from tests.support.cast import PASSWORD
from tests.support.processes import eventually
from tests.support.site import records, rule, table

TOWERS = "Service,Tower,Rate\nVirtual Machines,Compute,1.5\nStorage,Storage,NULL\nCDN,Network,3\n"


def look(page, name):
    screenshot(page, f"lookups-{name}")
    check_accessibility(page)


def choose_file(page, text, name="service_towers.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    give_files(page, file)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def cell(page, text):
    return page.get_by_role("cell", name=text, exact=True)


def open_lookup(page, live, lookup, path=""):
    page.goto(live.url(f"lookups/{lookup['id']}/{path}"))


def test_a_new_lookup_is_previewed_keyed_typed_and_downloaded(page, live):
    look(page, "empty")
    follow(page, "Upload a table")
    choose_file(page, TOWERS)
    expect(page.get_by_text("The key is Service.")).to_be_visible()
    expect(page.get_by_label("Name", exact=True)).to_have_value("Service towers")
    page.get_by_label("First row is a header").uncheck()
    expect(cell(page, "Service")).to_be_visible()
    page.get_by_label("First row is a header").check()
    expect(page.get_by_text("The key is Service.")).to_be_visible()
    page.locator(".key-toggle", has_text="Tower").click()
    expect(page.get_by_text("The key is Service + Tower.")).to_be_visible()
    press(page, "Count as empty: NULL")
    expect(page.get_by_label("Type of Rate")).to_contain_text("number (detected)")
    page.get_by_label("Type of Rate").select_option(label="text")
    page.get_by_label("Tags").fill("finops")
    page.keyboard.press("Enter")
    look(page, "new")
    press(page, "Create lookup")
    expect(page.get_by_role("article")).to_contain_text("3 rows")
    [lookup] = live.site.get("lookups/")["results"]
    assert (lookup["key"], lookup["tags"], lookup["empty_values"]) == (
        ["Service", "Tower"],
        ["finops"],
        ["NULL"],
    )
    assert live.site.get(f"lookups/{lookup['id']}/versions/1/")["columns"][2]["type"] == "text"

    press(page, "Actions for Service towers")
    press(page, "Download CSV")
    with page.expect_download() as download:
        follow(page, "Download file")
    screenshot(page, "lookups-export")
    assert records(download.value.path().read_bytes()) == records(TOWERS.encode())
    assert "Service towers" in eventually(live.mail)[0]["Subject"]


def test_a_failure_is_explained_on_the_card_and_fixed_without_uploading_again(page, live):
    live.site.upload("lookups/", "k,region,v\na,eu,1\na,us,2\n", name="Prices", key="k")
    page.reload()
    expect(page.get_by_role("article")).to_contain_text("lines 2, 3")
    expect(page.get_by_text("Version 1 failed")).to_be_visible()
    follow(page, "Fix it")
    look(page, "failed")
    press(page, "Add to the key")
    expect(page.get_by_text("2 rows · 3 columns")).to_be_visible()

    follow(page, "Create version")
    choose_file(page, "k,region,v,note\nb,eu,ask,new\n")
    expect(page.get_by_label("Type of note")).to_be_visible()
    expect(page.get_by_label("Type of v")).to_have_count(0)
    page.get_by_label("Merge").check()
    look(page, "create-version")
    press(page, "Create version")
    follow(page, "Change how the file is read")
    expect(cell(page, "ask")).to_be_visible()
    page.go_back()
    press(page, "Make “v” text")
    expect(page.get_by_text("3 rows · 4 columns")).to_be_visible()
    look(page, "tree")


def test_the_overview_tags_filters_removes_and_restores(page, live):
    page.expected_errors.append("400")
    towers = live.site.lookup("k,v\na,b\n", name="Towers", description="Kept by finance")
    live.site.lookup("k,v\na,b\n", name="Networks", tags=["security"])
    live.site.run(live.site.pipeline(rule(towers), name="Bills"), "in,n\na,1\n")
    page.reload()
    press(page, "Add tags")
    for word in ("security", "finops"):
        page.get_by_role("combobox", name="Tags").fill(word)
        page.keyboard.press("Enter")
    look(page, "cards")
    press(page, "Save")
    follow(page, "finops")
    expect(page.get_by_role("article")).to_have_count(1)
    follow(page, "Remove the filter Tag: finops")
    press(page, "Add filter")
    page.get_by_label("How the name is compared").select_option("matches")
    page.get_by_role("textbox", name="Name").fill("^t.*s$")
    page.get_by_label("Active").check()
    screenshot(page, "lookups-filter")
    press(page, "Apply")
    page.wait_for_url("**name_op=matches*")
    follow(page, "List")
    page.wait_for_url("**view=list*")
    assert "name_op=matches" in page.url
    expect(page.get_by_role("rowheader")).to_have_text(["Towers finops security"])
    look(page, "list")

    press(page, "Remove Towers")
    expect(page.get_by_role("dialog")).to_contain_text("Bills")
    look(page, "remove")
    press(page, "Remove and pause")
    follow(page, "Removed (1)")
    assert live.site.get("pipelines/")["results"][0]["paused"]
    screenshot(page, "lookups-removed")
    press(page, "Restore Towers")
    press(page, "Edit details")
    page.get_by_label("Name", exact=True).fill("networks")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("already a lookup")
    screenshot(page, "lookups-details")
    page.get_by_label("Name", exact=True).fill("Cost towers")
    press(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("Cost towers")


def test_rows_are_edited_across_searches_and_saved_over_a_newer_version(page, live):
    page.expected_errors.append("400")
    lookup = live.site.lookup(table([("k", "v"), *((f"key {n}", "old") for n in range(60))]))
    open_lookup(page, live, lookup)
    follow(page, "Edit rows")
    page.get_by_role("button", name="Delete this row").first.click()
    press(page, "Add row")
    page.keyboard.type("added")
    page.keyboard.press("Tab")
    page.keyboard.type("new")
    follow(page, "Next")
    page.locator("[data-row='55']").get_by_label("v").fill("mine")
    page.get_by_role("searchbox").fill("KEY 5")
    expect(page.get_by_text("11 rows hold")).to_be_visible()
    expect(page.get_by_text("3 unsaved rows")).to_be_visible()
    live.site.version(lookup, "k,v\nkey 55,theirs\nkey 1,theirs\n", mode="merge")
    press(page, "Save as a new version")
    expect(page.get_by_role("alert")).to_contain_text("theirs")
    look(page, "editing")
    press(page, "Save mine over theirs")
    expect(page.get_by_text("Saved as version 3")).to_be_visible()
    rows = {row["k"]: row["v"] for row in live.site.rows(lookup, 3)}
    assert [rows.get(k) for k in ("key 0", "key 1", "key 55", "added")] == [
        None,
        "theirs",
        "mine",
        "new",
    ]


def test_a_held_version_is_compared_activated_and_taken_back(page, live):
    lookup = live.site.lookup("k,v\nMB,mega\nKB,kilo\nGB,giga\n", name="Units")
    pipeline = live.site.pipeline(rule(lookup))
    live.site.run(pipeline, "in,n\nMB,1\nKB,2\n")
    live.site.version(lookup, "k,v\nMB,megabyte\nMb,megabit\nGB,giga\n", hold=True)
    page.reload()
    follow(page, "Review it")
    expect(page.locator("td.changed del").last).to_have_text("mega")
    look(page, "held")
    follow(page, "1 removed")
    expect(cell(page, "KB").last).to_be_visible()
    follow(page, "Health 1 finding")
    expect(page.get_by_role("link", name="Keys that differ only by case")).to_be_visible()
    screenshot(page, "lookups-health")
    press(page, "Activate")
    expect(page.get_by_text("Version 2 is active")).to_be_visible()
    assert live.site.enrich(pipeline, {"in": "MB"})["out"] == "megabyte"
    page.get_by_role("link", name="Version 1").click()
    press(page, "Make active again")
    press(page, "Make active")
    expect(page.get_by_text("Version 1 is active")).to_be_visible()


def test_a_file_with_other_headers_is_mapped_onto_the_template(page, live):
    live.site.lookup("Lookup Key,Lookup Value\nDNS,Network\n", "Lookup Key", name="Towers")
    page.goto(live.url("lookups/template/dictionary/"))
    look(page, "dictionary")
    follow(page, "Upload")
    choose_file(page, TOWERS)
    expect(page.get_by_label("Lookup Value")).to_have_value("Tower")
    page.get_by_label("Default Lookup Type").fill("towers")
    page.get_by_label("Replace").check()
    look(page, "template")
    press(page, "Finish")
    expect(page.get_by_text("All took their rows")).to_be_visible()
    look(page, "template-outcome")
    follow(page, "Towers, version 2")
    expect(page.get_by_text("3 rows · 3 columns")).to_be_visible()


def test_long_names_and_sixty_columns_fit_a_phone(page, live):
    names = [f"A rather long column name number {n}" for n in range(60)]
    text = table([names, *([f"<b>cell {n}</b>"] * 60 for n in range(3))])
    lookup = live.site.lookup(
        text, names[0], name="Long" * 50, tags=["t" * 60], description="Words " * 90
    )
    live.site.version(lookup, text.replace("cell 1", "changed"), hold=True)
    page.set_viewport_size({"width": 375, "height": 700})
    base = f"lookups/{lookup['id']}/"
    paths = [
        "lookups/?view=list",
        "lookups/?view=cards",
        base,
        f"{base}?edit",
        f"{base}versions/2/",
    ]
    for n, path in enumerate([*paths, "lookups/new/"]):
        page.goto(live.url(path))
        if path not in paths:
            choose_file(page, text)
            expect(cell(page, "<b>cell 0</b>").first).to_be_visible()
        screenshot(page, f"lookups-phone-{n}")
        assert page.locator("html").evaluate("page => page.scrollWidth") == 375, path


def test_an_upload_carries_on_after_a_broken_connection(page, live):
    page.expected_errors.append("ERR_FAILED")
    page.goto(live.url("lookups/new/"))
    broken = []

    def break_once(route):
        if route.request.method == "PUT" and not broken:
            broken.append(route.abort())
        else:
            route.continue_()

    page.route("**/*", break_once)
    choose_file(page, TOWERS)
    expect(cell(page, "Virtual Machines")).to_be_visible()
    assert broken


def test_back_after_a_search_shows_the_whole_page(page, live):
    open_lookup(page, live, live.site.lookup(TOWERS, "Service", name="Towers"))
    page.get_by_role("searchbox").fill("cdn")
    page.wait_for_url("**search=cdn*")
    page.get_by_role("link", name="Health").click()
    page.wait_for_url("**/health/")
    page.go_back()
    expect(cell(page, "Network")).to_be_visible()
    expect(page.get_by_role("heading", name="Towers")).to_be_visible()


def test_a_file_with_no_header_keeps_its_first_row_unless_told_otherwise(page, live):
    follow(page, "Upload a table")
    choose_file(page, TOWERS)
    expect(page.get_by_text("The key is Service.")).to_be_visible()
    choose_file(page, "1.0.0.0,1.0.0.255,AU\n1.0.1.0,1.0.3.255,CN\n")
    expect(page.get_by_text("The first row looks like data")).to_be_visible()
    look(page, "no-header")
    page.get_by_label("First row is a header").check()
    expect(page.get_by_text("The key is 1.0.0.0.")).to_be_visible()
    page.get_by_label("First row is a header").uncheck()
    expect(page.get_by_text("The key is column_1.")).to_be_visible()
    press(page, "Create lookup")
    expect(page.get_by_role("article")).to_contain_text("2 rows")


def test_an_uploaded_file_is_still_there_after_a_reload_or_back(page, live):
    lookup = live.site.lookup(TOWERS, "Service", name="Towers")
    for path in ("template", f"{lookup['id']}/versions/new", "new"):
        page.goto(live.url(f"lookups/{path}/"))
        choose_file(page, TOWERS)
        expect(cell(page, "CDN")).to_be_visible()
        page.reload()
        expect(cell(page, "CDN")).to_be_visible()
        follow(page, "Pipelines")
        page.wait_for_url("**/pipelines/")
        page.go_back()
        expect(cell(page, "CDN")).to_be_visible()
    assert [each["latest_version"] for each in live.site.get("lookups/")["results"]] == [1]
    press(page, "Create lookup")
    expect(page.get_by_role("article").filter(has_text="Service towers")).to_contain_text("3 rows")


def test_the_preview_proposes_a_key_that_holds_and_warns_of_one_that_repeats(page, live):
    follow(page, "Upload a table")
    choose_file(page, "id,code,name\n302672,AD,Andorra\n302618,NA,Namibia\n")
    expect(page.get_by_text("The key is code.")).to_be_visible()
    choose_file(page, "sku,unit,region\n,x,eu\n,x,us\na,x,eu\na,x,eu\na,x,us\n")
    expect(page.get_by_text("The key is sku + region.")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    page.locator(".key-toggle", has_text="region").click()
    expect(page.get_by_role("alert")).to_contain_text("“a” has different values on lines 4 and 6")
    look(page, "repeated-key")
    page.get_by_label("If a key is repeated").select_option("first")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_key_is_changed_without_another_file(page, live):
    page.expected_errors.append("400")
    lookup = live.site.lookup("id,code\n1,AD\n2,NA\n3,NA\n", "id", name="Countries")
    open_lookup(page, live, lookup)
    press(page, "Edit details")
    press(page, "Remove id")
    page.get_by_label("Key columns").fill("code")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("Two rows would have the key “NA”")
    look(page, "new-key")
    page.get_by_label("If a key is repeated").select_option("last")
    press(page, "Save")
    expect(page.get_by_text("2 rows · 2 columns")).to_contain_text("key: code")
    press(page, "Edit details")
    page.get_by_label("Name", exact=True).fill("Lands")
    press(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("Lands")
    expect(page.locator(".tree li")).to_have_count(2)


def start_editing(page, live, query=""):
    lookup = live.site.lookup(table([("k", "v"), *((f"key {n}", "old") for n in range(120))]))
    open_lookup(page, live, lookup, query)
    follow(page, "Edit rows")
    page.locator("[data-row]").first.get_by_label("v").fill("typed")
    return lookup


def test_edited_rows_outlive_back_and_a_reload_and_the_search_stays(page, live):
    page.on("dialog", lambda dialog: dialog.accept())
    lookup = start_editing(page, live, "?search=key+11")
    press(page, "Add row")
    page.keyboard.type("added")
    follow(page, "Pipelines")
    page.wait_for_url("**/pipelines/")
    page.go_back()
    expect(page.get_by_text("2 unsaved rows")).to_be_visible()
    page.reload()
    expect(page.get_by_text("These changes of yours are not saved yet")).to_be_visible()
    look(page, "draft")
    press(page, "Save as a new version")
    expect(page.get_by_text("Saved as version 2")).to_be_visible()
    expect(page.get_by_role("searchbox")).to_have_value("key 11")
    rows = {row["k"]: row["v"] for row in live.site.current(lookup)}
    assert (rows["key 11"], rows["added"]) == ("typed", "")
    open_lookup(page, live, lookup, "?edit=1")
    expect(page.get_by_text("Click a cell to change it")).to_be_visible()


def test_edited_rows_outlive_an_ended_sign_in(page, live):
    page.expected_errors += ["401", "403"]
    page.goto(f"{live.server.address}/password/")
    for box in page.locator("input[type=password]").all():
        box.fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Your password is saved")).to_be_visible()
    lookup = start_editing(page, live)
    page.context.clear_cookies()
    press(page, "Save as a new version")
    page.get_by_label("Email").fill(live.email)
    page.get_by_label("Password").fill(PASSWORD)
    look(page, "sign-in-again")
    press(page, "Sign in")
    expect(page.get_by_text("You are signed in again")).to_be_visible()
    press(page, "Save as a new version")
    expect(page.get_by_text("Saved as version 2")).to_be_visible()
    assert live.site.current(lookup)[0]["v"] == "typed"


def test_a_long_cell_is_shown_whole_on_a_click(page, live):
    open_lookup(page, live, live.site.lookup(f"k,v\na,{'word ' * 200}end\n"))
    long = page.get_by_role("cell").last
    height = long.bounding_box()["height"]
    long.click()
    assert long.bounding_box()["height"] > 3 * height
    expect(long).to_contain_text("end")


def test_edits_stay_on_their_rows_when_a_reload_follows_a_new_version(page, live):
    page.on("dialog", lambda dialog: dialog.accept())
    lookup = live.site.lookup("k,v\na,old\n")
    open_lookup(page, live, lookup, "?edit=1")
    page.locator("[data-row]").get_by_label("v").fill("typed")
    live.site.version(lookup, "k,v\nfirst,new\na,old\n")
    page.reload()
    press(page, "Save as a new version")
    expect(page.get_by_text("Saved as version 3")).to_be_visible()
    assert [row["v"] for row in live.site.current(lookup)] == ["new", "typed"]


def test_a_progress_bar_does_not_start_a_slow_reload_again_and_again(page, live):
    lookup, reloads = live.site.lookup("k,v\na,1\n"), []
    page.route(page.url, lambda route: reloads.append(route))  # left unanswered
    progress = live.url(f"lookups/{lookup['id']}/versions/1/progress/")
    bar = f'<div hx-get="{progress}" hx-trigger="every 10ms"></div>'
    with page.expect_request(page.url):
        page.evaluate("bar => htmx.swap('main', bar, { swapStyle: 'beforeend' })", bar)
    page.wait_for_timeout(300)
    assert len(reloads) <= 1
