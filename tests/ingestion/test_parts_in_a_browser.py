from zipfile import ZipFile

from playwright.sync_api import expect

from tests.ingestion.test_in_a_browser import follow, look, press
from tests.support.browser import give_files
from tests.support.site import rule


def drop(page, folder):
    """As the system does it: a script cannot put a folder into a drop event."""
    box = page.locator(".drop-zone > label").bounding_box()
    data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    browser = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": box["x"] + 20, "y": box["y"] + 20, "data": data}
        browser.send("Input.dispatchDragEvent", event)


def test_a_dropped_folder_is_previewed_part_by_part_and_run_as_one(page, live, tmp_path):
    live.site.pipeline(rule(live.site.lookup("k,v\na,Storage\nb,Compute\n")))
    (folder := tmp_path / "May").mkdir()
    files = {"part-10.csv": "in,n,tag\nb,2,t\n", "part-2.csv": "in,n\na,1\n", "_SUCCESS": ""}
    for name, text in files.items():
        (folder / name).write_text(text)
    follow(page, "Runs")
    follow(page, "Run a file")
    expect(page.locator(".drop-zone")).to_be_visible()
    expect(page.get_by_label("One run, with one result")).to_be_hidden()
    drop(page, folder)
    expect(page.get_by_text("part-2.csv lacks tag")).to_be_visible()
    expect(page.get_by_label("One run, with one result")).to_be_checked()
    page.get_by_label("2 parts. Show").select_option("part-10.csv")
    expect(page.get_by_role("cell", name="Compute")).to_be_visible()
    look(page, "parts-preview")
    press(page, "Start run")
    expect(page.get_by_role("link", name="Download file")).to_be_visible()
    expect(page.get_by_role("cell", name="part-10.csv")).to_be_visible()
    look(page, "parts-result")
    [run] = live.site.get("runs/")["results"]
    assert live.site.finish(run)["content"] == b"in,n,tag,out\na,1,,Storage\nb,2,t,Compute\n"
    press(page, "More actions")
    with page.expect_download() as download:
        follow(page, "Download the originals, as a zip")
    with ZipFile(download.value.path()) as archive:
        assert {name: archive.read(name).decode() for name in archive.namelist()} == {
            name: files[name] for name in ("part-2.csv", "part-10.csv")
        }


def test_a_lookup_takes_loose_files_and_a_new_choice_replaces_the_last(page, live, tmp_path):
    files = {"wrong.csv": "k,v\nx,X\n", "map-1.csv": "k,v\na,A\n", "map-2.csv": "v,k\nB,b\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    follow(page, "Upload a table")
    give_files(page, tmp_path / "wrong.csv")
    expect(page.get_by_role("cell", name="X", exact=True)).to_be_visible()
    give_files(page, sorted(tmp_path.glob("map-*")))
    expect(page.get_by_text("The files become one table")).to_be_visible()
    press(page, "Create lookup")
    expect(page.get_by_role("article")).to_contain_text("2 rows")
    [lookup] = live.site.get("lookups/")["results"]
    assert live.site.current(lookup) == [{"k": "a", "v": "A"}, {"k": "b", "v": "B"}]

    page.on("dialog", lambda dialog: dialog.accept())
    follow(page, lookup["name"])
    follow(page, "Create version")
    give_files(page, [tmp_path / "wrong.csv", tmp_path / "map-2.csv"])
    expect(page.get_by_text("The files become one table")).to_be_visible()
    page.goto(page.url)
    press(page, "Create version")
    expect(page.get_by_role("heading", name="Version 2 active")).to_be_visible()
    assert [row["k"] for row in live.site.current(lookup)] == ["b", "x"]  # in order of name
