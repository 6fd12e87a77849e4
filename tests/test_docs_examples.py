"""The worked examples in `docs/` run as they are written.

A code block whose fence has `title=NAME` is saved as that file. In a `console` block, each `$`
line is run, and the lines below it, if any, are what it must print; `...` stands for any text.
$SITE and $TOKEN are set.
"""

import doctest
import json
import re
import shlex
import subprocess

import pytest

from lookupsite.engine.matching.registry import OPERATORS
from lookupsite.engine.steps.filters import CONDITIONS
from tests.support.server import COMMAND, ROOT

BLOCK = re.compile(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
STEP = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
EXAMPLES = [page for page in sorted(ROOT.glob("docs/*.md")) if " title=" in page.read_text()]
END = "\x1e"


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda page: page.name)
def test_an_example_prints_what_its_page_says(example, live, tmp_path):
    script = [
        "set -eo pipefail",
        f'lookupsite() {{ {shlex.join(COMMAND)} "$@" --tenant {live.slug}; }}',
    ]
    steps = []
    for language, title, text in BLOCK.findall(example.read_text()):
        if title:
            script.append(f"printf %s {shlex.quote(text)} > {title}")
        for command, output in STEP.findall(text) if language == "console" else ():
            script += [command, f"printf {END}"]
            steps.append((command, output.strip()))
    env = live.server.env | {"SITE": live.server.address, "TOKEN": live.site.token}
    done = subprocess.run(
        ["bash", "-c", "\n".join(script)], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert any(expected for _, expected in steps)
    fits = doctest.OutputChecker().check_output
    for (command, expected), printed in zip(steps, done.stdout.split(END)[:-1], strict=True):
        assert not expected or fits(expected, printed.strip(), doctest.ELLIPSIS), (command, printed)


def test_the_rules_page_shows_a_working_document_and_names_every_operator(site):
    page = (ROOT / "docs/rules.md").read_text()
    site.lookup("code,opened,closed,region\nS1,2020-01-01,,North\n", "code", name="Shops")
    pipeline = json.loads(site.send("POST", "pipelines/", BLOCK.search(page)[3]))
    order = {"Channel": "web", "Shop": "s1", "Day": "2026-05-01", "URL": "/?utm_campaign=May"}
    assert site.enrich(pipeline, order)["Line"] == "North: May"
    assert [name for name in [*OPERATORS, *CONDITIONS] if f"`{name}`" not in page] == []
