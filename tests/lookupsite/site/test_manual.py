"""The manual keeps up with the settings and the commands."""

import re

from django.core.management import BaseCommand, get_commands, load_command_class

from lookupsite.cli import COMMANDS
from tests.support.server import ROOT

PACKAGES = ("lookupsite", "enrichment", "rules", "ingestion")
DJANGOS_OPTIONS = set(re.findall(r"--[a-z-]+", BaseCommand().create_parser("", "").format_help()))


def test_the_documented_settings_are_the_real_ones():
    source = "".join(path.read_text() for path in (ROOT / "lookupsite/settings").glob("*.py"))
    real = set(re.findall(r'\b(?:text|number|size|choice|zone|service_url)\(\s*"(\w+)"', source))
    manual = (ROOT / "docs/configuration.md").read_text()
    assert set(re.findall(r"^\| `LOOKUPSITE_(\w+)`", manual, re.MULTILINE)) == real


def test_the_documented_defaults_of_limits_are_the_real_ones():
    source = (ROOT / "lookupsite/settings/limits.py").read_text()
    manual = (ROOT / "docs/configuration.md").read_text()
    defaults = re.findall(r'\("(\w+)", "?(\d\w*)"?\)', source)
    rows = [f"`LOOKUPSITE_{name}` | {default.replace('_', '')} |" for name, default in defaults]
    assert len(rows) > 10
    assert [row for row in rows if row not in manual] == []


def test_every_command_and_option_is_documented():
    manual = (ROOT / "docs/command-line.md").read_text()
    ours = {name: app for name, app in get_commands().items() if app.startswith(PACKAGES)}
    assert set(re.findall(r"^### ([a-z_]+)$", manual, re.MULTILINE)) == ours.keys() == set(COMMANDS)
    for name, app in ours.items():
        command = load_command_class(app, name)
        usage = command.create_parser("lookupsite", name).format_help()
        options = set(re.findall(r"--[a-z-]+", usage)) - DJANGOS_OPTIONS
        assert [each for each in options if not re.search(rf"{each}[` \n]", manual)] == []


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
        assert [(page.name, t) for t in targets if not (page.parent / t).exists()] == []


def test_links_to_sections_find_their_headings():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text())
        lost = [link for link in links if link[1] not in anchors(page.parent / (link[0] or page))]
        assert (page.name, lost) == (page.name, [])
