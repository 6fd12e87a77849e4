"""Rules built in a real browser, from nothing but a table."""

import json
import re
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support.browser import check_accessibility, give_files, screenshot
from tests.support.site import records, rule, table

BILL = (
    "Provider,Service Name,Cost\nAzure,Disks,4\nAzure,Functions,2\nAzure,Bastion,9\nAWS,Disks,7\n"
)


def control(page, role, name):
    return page.get_by_role(role, name=name, exact=True)


@contextmanager
def redrawing(page):
    """Waits until the server's answer has replaced the form."""
    old = page.locator("#sentence > *").first.element_handle()
    yield
    old.wait_for_element_state("hidden")


def choose(page, name, option):
    with redrawing(page):
        control(page, "combobox", name).last.select_option(label=option)


def press(page, name):
    with redrawing(page):
        control(page, "button", name).first.click()


def start_pipeline(page, name, file=None, event=None):
    page.get_by_role("link", name="Pipelines").click()
    page.get_by_role("link", name="New pipeline").click()
    page.get_by_label("Name", exact=True).fill(name)
    if file:
        sample = {"name": "sample.csv", "mimeType": "text/csv", "buffer": file.encode()}
        give_files(page, sample)
        expect(page.locator("input[name=upload]")).to_have_value(re.compile(".+"))
    if event:
        page.get_by_label("Or paste an event").fill(json.dumps(event))
    page.get_by_role("button", name="Create pipeline").click()
    expect(page.get_by_role("heading", name="New rule")).to_be_visible()


def save(page, live):
    page.get_by_role("button", name="Save rule").click()
    expect(page.get_by_role("heading", name="Try an event")).to_be_visible()
    return live.site.get("pipelines/")["results"][0]


def test_tower_comes_from_service_name_for_azure_rows_only(page, live):
    live.site.lookup("Service,Tower\nDisks,Storage\nFunctions,Compute\n", "Service", name="Towers")
    start_pipeline(page, "Cloud bill", file=BILL)
    choose(page, "Lookup", "Towers")
    expect(control(page, "combobox", "Field to match")).to_have_value("Service Name")
    expect(page.locator("#preview")).to_contain_text("3 of 4 records match")

    press(page, "+ Condition")
    expect(control(page, "combobox", "Field to test")).to_be_focused()
    page.keyboard.type("prov")
    page.keyboard.press("ArrowDown")
    screenshot(page, "rule-names")
    page.keyboard.press("Enter")
    expect(page.locator("#preview datalist option")).to_have_count(2)
    control(page, "combobox", "Value").click()
    screenshot(page, "rule-values")
    page.get_by_role("option", name="Azure 3 records").click()
    expect(page.locator("#preview")).to_contain_text("2 of 3 records match")
    check_accessibility(page)
    screenshot(page, "rule-tower")

    result = records(live.site.run(save(page, live), BILL)["content"])
    assert [row["Tower"] for row in result] == ["Storage", "Compute", "", ""]
    expect(page.get_by_role("heading", name="Tower from Service Name")).to_be_visible()


def test_country_and_city_come_from_a_client_address_or_are_unknown(page, live):
    ranges = "ip_start,ip_end,country,city\n192.0.2.0,192.0.2.127,Chile,Arica\n"
    live.site.lookup(ranges, "ip_start", name="GeoIP")
    start_pipeline(page, "Web logs", event={"status": 200, "client": {"ip": "192.0.2.9"}})
    choose(page, "Lookup", "GeoIP")
    expect(control(page, "combobox", "Operator")).to_have_value("range")
    expect(control(page, "combobox", "End column")).to_have_value("ip_end")
    expect(control(page, "textbox", "Default")).to_have_count(2)
    for default in control(page, "textbox", "Default").all():
        default.fill("Unknown")
    expect(page.locator("#preview")).to_contain_text("Arica")
    screenshot(page, "rule-geoip")
    pipeline = save(page, live)

    page.get_by_role("button", name="Try it").click()
    expect(page.locator("#result")).to_contain_text('"city": "Arica"')
    page.get_by_text("Send it with curl").click()
    expect(page.locator("#curl")).to_contain_text(f"/api/v1/pipelines/{pipeline['id']}/enrich/")
    check_accessibility(page)
    screenshot(page, "pipeline-tried")
    missed = live.site.enrich(pipeline, {"client": {"ip": "198.51.100.1"}})
    assert (missed["country"], missed["city"]) == ("Unknown", "Unknown")


def test_an_airport_code_is_translated_whatever_its_case(page, live):
    live.site.lookup("code,airport\nSCL,Santiago\nOSL,Oslo\n", "code", name="Airports")
    start_pipeline(page, "Bookings")
    choose(page, "Lookup", "Airports")
    expect(page.get_by_label("Ignore case")).to_be_checked()
    page.get_by_label("Ignore case").uncheck()
    control(page, "combobox", "Field to match").fill("to")

    page.get_by_role("button", name="Give a sample").click()
    page.get_by_label("Or paste an event").fill('[{"to": "SCL"}, {"to": "osl"}, {"to": "Osl"}]')
    page.get_by_role("button", name="Use this sample").click()
    expect(page.locator("#preview")).to_contain_text("2 more would match")
    screenshot(page, "rule-offer")
    press(page, "Ignore case")
    expect(page.locator("#preview")).to_contain_text("3 of 3 records match")
    assert live.site.enrich(save(page, live), {"to": "scl"})["airport"] == "Santiago"


def test_groups_nest_in_the_filter_of_a_drop_rule(page, live):
    start_pipeline(page, "Cloud bill", event={"Provider": "AWS", "Cost": 0})
    with redrawing(page):
        page.get_by_role("radio", name="Drop").check()
    press(page, "+ Condition")
    page.keyboard.type("Provider")
    choose(page, "Condition", "is one of")
    for provider in ("AWS", "GCP"):
        control(page, "combobox", "Values").fill(provider)
        page.keyboard.press("Enter")
    press(page, "+ Group")
    page.keyboard.type("Cost")
    choose(page, "Condition", "is empty")
    press(page, "+ Condition")
    page.keyboard.type("Cost")
    control(page, "combobox", "Value").fill("0")
    expect(page.locator("#preview")).to_contain_text("1 of 1 record is dropped")
    screenshot(page, "rule-groups")
    free = [{"field": "Cost", "op": "is_empty"}, {"field": "Cost", "op": "equals", "value": 0}]
    assert save(page, live)["rules"][0]["when"] == {
        "all": [{"field": "Provider", "op": "in", "value": ["AWS", "GCP"]}, {"any": free}]
    }


def test_rules_are_moved_switched_duplicated_and_deleted_in_place(page, live):
    translate = rule(live.site.lookup("k,v\na,b\n"))
    pipeline = live.site.pipeline(translate | {"name": "One"}, translate | {"name": "Two"})
    page.goto(live.url(f"pipelines/{pipeline['id']}/"))
    names = page.locator("#rules h3")
    page.get_by_role("button", name="Move Two up").click()
    expect(names).to_have_text(["Two", "One"])
    expect(page.get_by_role("button", name="Move Two down")).to_be_focused()
    page.get_by_role("switch", name="Use One").click()
    expect(page.locator("#rules .badge")).to_have_text("Off")
    page.get_by_role("button", name="Actions for One").click()
    page.get_by_role("button", name="Duplicate").click()
    expect(names).to_have_text(["Two", "One", "One (copy)"])
    control(page, "button", "Actions for One").click()
    control(page, "button", "Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(names).to_have_text(["Two", "One (copy)"])
    saved = live.site.get(f"pipelines/{pipeline['id']}/")["rules"]
    assert [each["enabled"] for each in saved] == [True, False]

    page.get_by_role("button", name="More actions").click()
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("link", name="Run a file")).to_be_visible()


def test_the_list_narrows_by_name_and_tag_as_they_are_given(page, live):
    for name, tag in (("Cloud bill", "cost"), ("Cloud logs", "security"), ("Travel", "cost")):
        live.site.pipeline(name=name, tags=[tag])
    page.goto(live.url("pipelines/"))
    names = page.locator("tbody th > a:first-child")
    page.get_by_role("searchbox").fill("cloud")
    expect(names).to_have_text(["Cloud bill", "Cloud logs"])
    page.get_by_role("button", name="Tags").click()
    page.get_by_role("checkbox", name="cost").check()
    expect(names).to_have_text(["Cloud bill"])
    page.reload()
    expect(names).to_have_text(["Cloud bill"])
    check_accessibility(page)


def test_an_unsaved_rule_asks_before_it_is_left_and_is_there_on_coming_back(page, live):
    live.site.lookup("Service,Tower\nDisks,Storage\n", "Service", name="Towers")
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    start_pipeline(page, "Cloud bill", file=BILL)
    choose(page, "Lookup", "Towers")
    page.get_by_label("Comment").fill("For the monthly report")
    control(page, "link", "Lookups").click()
    expect(page.get_by_role("article")).to_be_visible()
    page.go_back()
    expect(control(page, "combobox", "Field to match")).to_have_value("Service Name")
    expect(page.locator("#preview")).to_contain_text("2 of 4 records match")
    screenshot(page, "rule-back")
    [saved] = save(page, live)["rules"]
    assert (saved["description"], asked) == ("For the monthly report", ["beforeunload"])


def test_a_table_of_ranges_with_no_header_is_matched_as_ranges(page, live):
    ranges = "1.0.0.0,1.0.0.255,AU\n1.0.1.0,1.0.3.255,CN\n"
    live.site.lookup(ranges, "column_1", name="Countries", header="false")
    start_pipeline(page, "Logs", event={"client": "1.0.2.7"})
    choose(page, "Lookup", "Countries")
    expect(page.locator("#preview")).to_contain_text("CN")
    screenshot(page, "rule-ranges")
    [saved] = save(page, live)["rules"]
    assert [(each["op"], each["end_column"]) for each in saved["match"]] == [("range", "column_2")]
    assert [each["column"] for each in saved["output"]] == ["column_3"]


def test_an_extract_rule_suggests_the_keys_in_the_sample(page, live):
    cells = [("Tags",), ('{"team": "web"}',), ('"env": "prod"',), ("broken",)]
    start_pipeline(page, "Bills", file=table(cells))
    with redrawing(page):
        page.locator("#type-extract").check()
    control(page, "combobox", "Field to extract from").fill("tags")
    expect(page.locator("#json-keys option")).to_have_count(2)
    control(page, "combobox", "Key").click()
    screenshot(page, "rule-keys")
    page.get_by_role("listbox").get_by_role("option", name="env").click()
    expect(control(page, "combobox", "Key")).to_have_value("env")


def test_a_block_list_is_matched_as_wildcards(page, live):
    live.site.lookup("domain,bad\n*.a.example,yes\n*.b.example,yes\n", "domain", name="Blocked")
    start_pipeline(page, "DNS", event={"type": "A", "query": "www.b.example"})
    choose(page, "Lookup", "Blocked")
    expect(control(page, "combobox", "Operator")).to_have_value("wildcard")
    expect(page.locator("#preview")).to_contain_text("1 of 1 record matches")


def test_a_long_list_of_rules_is_paged_and_follows_the_rule_that_changed(page, live):
    rules = [{"name": f"R{n}", "type": "set", "field": "f", "value": "v"} for n in range(1, 52)]
    page.goto(live.url(f"pipelines/{live.site.pipeline(*rules)['id']}/"))
    names = page.locator("#rules h3")
    expect(names).to_have_count(50)
    page.get_by_role("button", name="Move R50 down").click()
    expect(names).to_have_text(["R50"])
    expect(page.get_by_role("button", name="Move R50 up")).to_be_focused()
    page.reload()
    screenshot(page, "pipeline-paged")
    control(page, "link", "R50").click()
    control(page, "textbox", "Label").fill("Last")
    save(page, live)
    expect(names).to_have_text(["Last"])
    page.get_by_role("switch", name="Use Last").click()
    expect(page.locator("#rules .badge")).to_have_text("Off")
    control(page, "link", "Previous").click()
    expect(names.last).to_have_text("R51")
    expect(page.get_by_role("heading", name="Try an event")).to_be_visible()


def test_a_rule_is_moved_one_place_on_a_phone(page, live):
    rules = [{"name": name, "type": "set", "field": "f", "value": "v"} for name in "ABC"]
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(live.url(f"pipelines/{live.site.pipeline(*rules)['id']}/"))
    control(page, "button", "Actions for C").click()
    control(page, "button", "Move up").click()
    expect(page.locator("#rules h3")).to_have_text(["A", "C", "B"])


def test_switching_off_a_rule_that_another_reads_asks_first(page, live):
    team = {"name": "Team", "type": "set", "field": "team", "value": "web"}
    label = {"name": "Label", "type": "set", "field": "label", "value": "[{team}]"}
    page.goto(live.url(f"pipelines/{live.site.pipeline(team, label)['id']}/"))
    switch, dialog = page.get_by_role("switch", name="Use Team"), page.get_by_role("dialog")
    switch.click()
    expect(dialog).to_contain_text("“Label” reads the field “team”")
    check_accessibility(page)
    screenshot(page, "rule-warning")
    dialog.get_by_role("button", name="Cancel").click()
    expect(switch).to_be_checked()
    switch.click()
    dialog.get_by_role("button", name="Switch off").click()
    expect(page.locator("#rules .badge")).to_have_text("Off")
    expect(dialog).to_be_hidden()

    page.get_by_role("button", name="More actions").click()  # one's own change is no news
    page.get_by_role("button", name="Delete pipeline").click()
    dialog.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No pipelines yet")).to_be_visible()


def test_a_tried_result_goes_when_the_event_or_the_rules_change(page, live):
    pipeline = live.site.pipeline({"name": "Team", "type": "set", "field": "team", "value": "web"})
    page.goto(live.url(f"pipelines/{pipeline['id']}/"))
    box, switch = page.get_by_label("Try an event"), page.get_by_role("switch")
    for change in (lambda: box.fill('{"a": 1}'), switch.click):
        page.get_by_role("button", name="Try it").click()
        expect(page.locator("#result")).to_contain_text("web")
        change()
        expect(page.locator("#result")).to_have_count(0)


def test_is_one_of_offers_the_values_of_the_sample(page, live):
    start_pipeline(page, "Cloud bill", file=BILL)
    with redrawing(page):
        page.get_by_role("radio", name="Drop").check()
    press(page, "+ Condition")
    page.keyboard.type("Provider")
    choose(page, "Condition", "is one of")
    expect(page.locator("#preview datalist option")).to_have_count(2)
    control(page, "combobox", "Values").click()
    page.get_by_role("option", name="Azure 3 records").click()
    page.keyboard.type("aw")
    page.keyboard.press("ArrowDown")
    screenshot(page, "rule-one-of")
    page.keyboard.press("Enter")
    assert save(page, live)["rules"][0]["when"]["value"] == ["Azure", "AWS"]


def test_a_pasted_sample_outlives_escape_and_a_reload_but_not_cancel_or_saving(page, live):
    page.goto(live.url(f"pipelines/{live.site.pipeline()['id']}/"))
    box = page.locator("#dialog textarea")
    control(page, "button", "Give a sample").click()
    box.fill('{"host": "a"}')
    page.keyboard.press("Escape")
    page.reload()
    control(page, "button", "Give a sample").click()
    expect(box).to_have_value('{"host": "a"}')
    control(page, "button", "Cancel").click()
    control(page, "button", "Give a sample").click()
    expect(box).to_be_visible()
    expect(box).to_have_value("")
    box.fill('{"host": "b"}')
    control(page, "button", "Use this sample").click()
    expect(page.get_by_text("Learnt from events")).to_be_visible()
    control(page, "button", "Give a sample").click()
    expect(box).to_have_value("")


def test_settings_outlive_a_reload_and_a_clash(page, live):
    path = f"pipelines/{live.site.pipeline()['id']}/"
    page.expected_errors.append("400")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(live.url(f"{path}settings/"))
    page.get_by_label("Description").fill("Mine")
    live.site.post(path, {"description": "Theirs", "bypass": True}, "PATCH")
    page.reload()
    page.get_by_role("button", name="Save settings").click()
    expect(page.get_by_role("alert")).to_contain_text("Description is now “Theirs”")
    screenshot(page, "settings-clash")
    page.get_by_role("button", name="Save settings").click()
    expect(page.get_by_text("Settings saved.")).to_be_visible()
    saved = live.site.get(path)
    assert (saved["description"], saved["bypass"]) == ("Mine", True)


def test_what_is_typed_after_a_refusal_outlives_a_reload(page, live):
    page.expected_errors.append("400")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(live.url(f"pipelines/{live.site.pipeline()['id']}/yaml/"))
    box, save = page.locator("textarea"), page.get_by_role("button", name="Save")
    text = box.input_value()
    for key in ("colour", "flavour"):
        box.fill(f"{text}{key}: red\n")
        save.click()
        expect(page.locator(".error, .notice.bad")).to_contain_text(key)
    box.fill(f"{text}description: Typed since\n")
    page.reload()
    expect(box).to_have_value(f"{text}description: Typed since\n")
    save.click()
    expect(page.get_by_text("Saved.")).to_be_visible()
