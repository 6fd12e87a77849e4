"""Forms, as a browser without scripts would post them."""

import re
from html.parser import HTMLParser


class Controls(HTMLParser):
    """What a browser would send of a page's last form."""

    def __init__(self, html):
        super().__init__()
        self.values, self.open, self.in_template = {}, None, False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.in_template |= tag == "template"
        if tag in ("select", "textarea"):
            self.open = tag, given["name"]
        elif tag == "option" and "selected" in given:
            self.values[self.open[1]] = [given["value"]]
        elif tag == "input" and "name" in given and not self.in_template:
            is_sent = given.get("type") not in ("checkbox", "radio", "file") or "checked" in given
            self.values.setdefault(given["name"], []).extend(
                [given.get("value", "on" * ("checked" in given))] * is_sent
            )

    def handle_data(self, text):
        if self.open and self.open[0] == "textarea":
            self.values[self.open[1]] = [text.removeprefix("\n")]

    def handle_endtag(self, tag):
        self.in_template &= tag != "template"
        self.open = None if tag in ("select", "textarea") else self.open


def rule_urls(client, pages, pipeline):
    """Where the pipeline's page links each rule to."""
    listed = client.get(pages.url("rules:rules", pipeline["id"])).text
    return re.findall(r'<h3><a href="([^"]+)"', listed)
