import io

import openpyxl
from playwright.sync_api import expect

from tests.support.browser import check_accessibility, screenshot

SHARES = "Service,Team,Percent\nNetwork,Shop,50\nNetwork,Data,30\nNetwork,Ops,20\nDisks,Data,1\n"
BILL = "Service,Region,Cost,Rate\nNetwork,eu,100.01,0.9\nDisks,us,40,0.9\nQueues,us,-9.5,0.9\n"


def look(page, name):
    screenshot(page, f"money-{name}")
    check_accessibility(page)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def save_rule(page):
    press(page, "Save rule")
    expect(page.get_by_role("heading", name="Try an event")).to_be_visible()


def enter(box, *words):
    for word in words:
        box.fill(word)
        box.press("Enter")


def test_a_bill_is_converted_split_and_totalled_and_ends_as_a_workbook(page, live):
    live.site.lookup(SHARES, ["Service", "Team"], name="Shares")
    match, output = {"field": "Service", "column": "Service"}, {"field": "Team", "column": "Team"}
    shared = {"name": "Shared", "lookup": "Shares", "match": [match], "output": [output]}
    pipeline = live.site.pipeline(name="Showback", weight="Cost")
    live.site.run(pipeline, BILL, filename="may.csv")

    page.goto(live.url(f"pipelines/{pipeline['id']}/rules/new/"))
    page.get_by_role("radio", name="Set").check()
    page.get_by_label("What to write").select_option("formula")
    page.get_by_label("Formula", exact=True).fill("{Cost} * * {Rate}")
    page.locator("[name='target.field']").fill("EUR")
    expect(page.locator("#preview mark")).to_have_text("*")
    look(page, "mistake")
    page.get_by_label("Formula", exact=True).fill("{Cost} * {Rate}")
    page.get_by_label("Decimal places", exact=True).fill("2")
    expect(page.locator("#preview")).to_contain_text("-8.55")
    look(page, "formula")
    save_rule(page)

    expect(page.get_by_text("{Cost} * {Rate}")).to_be_visible()
    rules = live.site.get(f"pipelines/{pipeline['id']}/")["rules"]
    live.site.post(f"pipelines/{pipeline['id']}/", {"rules": [*rules, shared]}, "PATCH")
    page.reload()
    page.get_by_role("link", name="Shared", exact=True).click()
    page.get_by_label("Which row to take").select_option("split")
    expect(page.get_by_label("Share column")).to_have_value("Percent")
    enter(page.get_by_label("Amounts to divide"), "EUR")
    page.get_by_label("Decimal places of a part").fill("2")
    expect(page.locator("#preview")).to_contain_text("45.01")
    expect(page.locator("#preview")).not_to_contain_text("0000")
    look(page, "split")
    save_rule(page)
    expect(page.get_by_text("among them by")).to_be_visible()
    look(page, "rules")

    run = live.site.run(pipeline, BILL, filename="june.csv")
    page.goto(live.url(f"runs/{run['id']}/"))
    page.get_by_role("link", name="Totals").click()
    enter(page.get_by_label("Group by"), "Team", "Region")
    enter(page.get_by_label("Add up"), "EUR")
    look(page, "no-totals")
    press(page, "Total and run again")
    table = page.get_by_role("region", name="Table of totals")
    expect(table.get_by_role("row", name="Total")).to_contain_text("130.51")

    later = live.site.run(pipeline, BILL + "Disks,eu,5,0.9\n", filename="july.csv")
    page.goto(live.url(f"runs/{later['id']}/totals/"))
    page.get_by_label("Compare with an earlier run").select_option(index=1)
    expect(table).to_contain_text("+5.00")
    look(page, "totals")
    page.get_by_role("checkbox", name="Region").uncheck()
    expect(table.get_by_role("row", name="Data")).to_have_count(1)
    expect(
        table.get_by_role("row", name="(empty)").get_by_role("link", name="Unmapped")
    ).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Excel").click()
    assert download.value.suggested_filename == "july-totals.xlsx"
    book = openpyxl.load_workbook(io.BytesIO(download.value.path().read_bytes()))
    assert list(book["Totals"].values) == [
        ("Team", "Rows", "Cost", "EUR"),
        ("Data", 3, 75, 67.5),
        ("Shop", 1, 50.01, 45.01),
        ("Ops", 1, 20, 18),
        ("(empty)", 1, -9.5, -8.55),
        ("Total", 6, 135.51, 121.96),
    ]

    page.get_by_role("link", name="1 row of Ops").click()
    expect(page.locator("#rows tbody tr")).to_have_count(1)
    page.locator("#rows tbody tr").click()
    expect(page.get_by_role("dialog")).to_contain_text("50 : 30 : 20")
    look(page, "explanation")
