"""Playwright on the Chromium that is installed."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_PATIENCE = 30_000  # milliseconds
# Playwright would act on a page whose scripts have yet to run. It does wait for what is hidden.
_HIDE_UNTIL_READY = """if (location.protocol === "http:") {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("html { visibility: hidden }");
  document.adoptedStyleSheets = [sheet];
  document.addEventListener("DOMContentLoaded", () => sheet.replaceSync(""));
}"""
# htmx logs these when a newer request replaces one under way. A failed one logs more.
_REPLACED = ("htmx:afterRequest", "htmx:sendAbort")


@contextmanager
def launch_browser():
    from playwright.sync_api import expect, sync_playwright

    if not (program := next(filter(None, map(shutil.which, _NAMES)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH.")
    expect.set_options(timeout=_PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@contextmanager
def open_page(browser):
    """Fails on any console error that is not named in the page's `expected_errors`."""
    errors = []
    viewport = {"width": 1280, "height": 860}
    # Text that is fading in has too little contrast.
    with browser.new_context(viewport=viewport, reduced_motion="reduce") as context:
        context.set_default_timeout(_PATIENCE)
        context.add_init_script(_HIDE_UNTIL_READY)
        page = context.new_page()
        page.expected_errors = []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        yield page
    errors = [error for error in errors if error not in _REPLACED]
    assert [e for e in errors if not any(text in e for text in page.expected_errors)] == []


def give_files(page, files):
    """Playwright does not wait for a file input to be shown, as it does for other controls."""
    page.locator(".drop-zone").wait_for()
    page.locator("input[type=file]").set_input_files(files)


def check_accessibility(page):
    from axe_playwright_python.sync_playwright import Axe

    page.locator("body:not(:has(.htmx-request))").wait_for()
    found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
    serious = [
        (violation["id"], [node["html"][:200] for node in violation["nodes"][:3]])
        for violation in found.response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]
    assert serious == [], serious


def screenshot(page, name):
    """Saved only when SCREENSHOTS names a folder."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True, caret="initial")
