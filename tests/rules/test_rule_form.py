"""The rule form, as a browser without scripts would post it."""

from html.parser import HTMLParser

import pytest

from tests.support.site import rule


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


@pytest.fixture
def editor(pages, cast):
    return pages(cast.editor)


def read(site, pipeline):
    return site.get(f"pipelines/{pipeline['id']}/") | {"updated_at": ""}


NESTED = {
    "any": [
        {"field": "a", "op": "in", "value": ["007", 7, "7", True, '"x"'], "ignore_case": True},
        {"all": [{"field": "b", "op": "is_empty"}, {"field": "c", "op": "gt", "value": -1.5}]},
        {"field": "d", "op": "equals", "value": ""},
    ]
}


def test_opening_and_saving_any_rule_or_the_settings_changes_nothing(site, pages, editor, cast):
    site.lookup("k,to,v\n1,2,x\n", name="Bands")
    matches = [
        {"field": "n", "column": "k", "end_column": "to", "op": "range"},
        {"field": "m", "column": "v", "op": "one_of", "separator": " ", "ignore_case": True},
        {"value": "true", "column": "v"},
    ]
    outputs = [
        {"field": "out", "column": "v", "default": "", "write": "if_empty"},
        {"field": "hit", "value": True, "default": 0},
    ]
    lookup = {"name": "L", "lookup": "Bands", "match": matches}
    pipeline = site.pipeline(
        lookup | {"output": outputs, "version": 1, "pick": "all", "when": NESTED},
        lookup | {"enabled": False, "description": "Two\nlines"},
        {"name": "K", "type": "extract", "from": "a", "json_key": "b", "field": "c", "default": 1},
        {"name": "P", "type": "extract", "from": "a", "pattern": " (.)", "field": "c"},
        {"name": "S", "type": "set", "field": "a", "value": " {b}\n", "write": "if_empty"},
        {"name": "D", "type": "drop", "when": {"field": "a", "op": "not_empty"}},
        when=NESTED,
        aliases={"a": ["b, c", "d"]},
        empty_values=["NULL"],
        notify=[cast.admin.email],
        tags=["t"],
        weight="w",
        decimal=",",
        bypass=True,
        remove_fields=["x"],
        date_order="dmy",
    )
    before = read(site, pipeline)
    urls = [pages.url("rules:edit_rule", pipeline["id"], position) for position in range(6)]
    for url in [*urls, *(pages.url(f"rules:{p}", pipeline["id"]) for p in ("settings", "yaml"))]:
        assert editor.post(url, Controls(editor.get(url).text).values).status_code == 302, url
        assert read(site, pipeline) == before, url


@pytest.mark.parametrize(
    ("table", "key", "proposed"),
    [
        ("ip_start,ip_end,v\n1.0.0.0,1.0.0.9,x\n", ["ip_start", "ip_end"], ("range", "ip_end", [])),
        ("net,v\n10.0.0.0/8,x\n", "net", ("cidr", None, [])),
        ("k,v\nab,x\n", "k", ("exact", None, ["true"])),
        ("k,v\nAb,x\nCd,y\n", "k", ("exact", None, ["true"])),
        ("k,v\nMB,x\nMb,y\n", "k", ("exact", None, [])),
    ],
)
def test_a_lookup_proposes_its_operator_and_case(
    site, pages, editor, settings, table, key, proposed
):
    settings.QUICK_INDEX_ROWS = 0  # the size of the table makes no difference
    url = pages.url("rules:new_rule", site.pipeline()["id"])
    form = Controls(editor.get(url, {"lookup": site.lookup(table, key)["id"]}).text).values
    end = form.get("match.0.end_column", [None])[0]
    assert (form["match.0.op"][0], end, form.get("match.0.ignore_case", [])) == proposed
    assert (form["output.0.column"], "match.1.op" in form) == (["v"], False)


@pytest.mark.parametrize(("others", "proposed"), [("a,b,c", "abc"), ("a,b,c,d", "a")])
def test_all_other_columns_of_a_narrow_table_are_proposed(site, pages, editor, others, proposed):
    url = pages.url("rules:new_rule", site.pipeline()["id"])
    lookup = site.lookup(f"k,{others}\nx,{others}\n")
    form = Controls(editor.get(url, {"lookup": lookup["id"]}).text).values
    assert [form[f"output.{n}.field"][0] for n in range(4) if f"output.{n}.field" in form] == [
        *proposed
    ]


def test_the_field_is_guessed_from_its_values_and_none_is_overwritten_unasked(site, pages, editor):
    pipeline, url = site.pipeline(), "rules:new_rule"
    site.upload(f"pipelines/{pipeline['id']}/sample/", "code,Name,where\n1,Ada,cl\n")
    countries = site.lookup("code,name\nCL,Chile\n", "code")
    page = editor.get(pages.url(url, pipeline["id"]), {"lookup": countries["id"]})
    form = Controls(page.text).values
    assert (form["match.0.field"], form["output.0.field"]) == (["where"], ["name_2"])


def test_the_guess_is_the_field_with_most_keys_and_the_column_after_the_key(site, pages, editor):
    pipeline = site.pipeline()
    bill = "kind,service\nCompute,Disks\nCompute,Queues\nCompute,Other\n"
    site.upload(f"pipelines/{pipeline['id']}/sample/", bill)
    towers = site.lookup("id,k,v\n1,Compute,a\n2,Disks,b\n3,Queues,c\n")
    page = editor.get(pages.url("rules:new_rule", pipeline["id"]), {"lookup": towers["id"]})
    form = Controls(page.text).values
    assert (form["match.0.field"], form["output.0.column"]) == (["service"], ["v"])


def test_a_refused_rule_comes_back_as_it_was_typed(site, pages, editor):
    url = pages.url("rules:new_rule", site.pipeline()["id"])
    typed = {
        "type": "extract",
        "how": "pattern",
        "part": "(<b>",
        "source": "a",
        "target.field": "b",
    }
    answer = editor.post(url, typed)
    assert (answer.status_code, Controls(answer.text).values["part"]) == (400, ["(<b>"])
    assert "(<b>" not in answer.text


def test_an_edit_follows_a_rule_that_moved_but_not_one_that_changed(site, pages, editor):
    first = rule(site.lookup("k,v\na,b\n"))
    other = {"name": "other", "type": "set", "field": "a", "value": 1}
    pipeline = site.pipeline(first)
    url = pages.url("rules:edit_rule", pipeline["id"], 0)
    form = Controls(editor.get(url).text).values
    site.post(f"pipelines/{pipeline['id']}/", {"rules": [other, first]}, "PATCH")
    editor.post(url, form | {"name": "mine"})
    assert "Someone changed" in editor.post(url, form | {"name": "stale"}).text
    assert [each["name"] for each in read(site, pipeline)["rules"]] == ["other", "mine"]


def test_a_form_that_no_page_made_is_refused_without_a_crash(site, pages, editor):
    lookup = site.lookup("k,v\na,b\n")["name"]
    url = pages.url("rules:new_rule", site.pipeline()["id"])
    for posted in (
        {"do": "remove:match.3"},
        {"do": "match:name"},
        {"do": "output:match", "lookup": lookup},
        {"do": "adopt:[", "lookup": lookup},
        {"when": "x", "when.mode": "all"},
        {"when.mode": "", "do": "group:when.items"},
        {"type": "other"},
        {"lookup": lookup, "version": "9" * 30, "match.0.op": "?"},
    ):
        assert editor.post(url, posted).status_code < 500
