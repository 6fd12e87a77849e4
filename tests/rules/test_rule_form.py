"""The rule form, as a browser without scripts would post it."""

import pytest

from tests.rules.forms import Controls, rule_urls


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
    urls = rule_urls(editor, pages, pipeline)
    assert len(urls) == 6
    for url in [*urls, *(pages.url(f"rules:{p}", pipeline["id"]) for p in ("settings", "yaml"))]:
        assert editor.post(url, Controls(editor.get(url).text).values).status_code == 302, url
        assert read(site, pipeline) == before, url


@pytest.mark.parametrize(
    ("table", "key", "proposed"),
    [
        (
            "ip_start,ip_end,v\n1.0.0.0,1.0.0.9,x\n",
            ["ip_start", "ip_end"],
            ("range", "ip_end", ["true"]),
        ),
        ("net,v\n10.0.0.0/8,x\n", "net", ("cidr", None, ["true"])),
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


def test_a_field_of_keys_is_guessed_before_one_that_has_more_by_chance(site, pages, editor):
    pipeline = site.pipeline()
    rows = "".join(f"{letter},{'abcde'[n % 5]}\n" for n, letter in enumerate("abcdefghuvwxyz"))
    site.upload(f"pipelines/{pipeline['id']}/sample/", f"local,country\n{rows}")
    codes = site.lookup("k,v\n" + "".join(f"{letter},x\n" for letter in "abcdefgh"))
    page = editor.get(pages.url("rules:new_rule", pipeline["id"]), {"lookup": codes["id"]})
    assert Controls(page.text).values["match.0.field"] == ["country"]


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


def redrawn(editor, url, form, do, **changes):
    changed = {name.replace("__", "."): value for name, value in changes.items()}
    return Controls(editor.post(url, form | changed | {"do": do}).text).values


def test_a_guessed_field_follows_the_lookup_and_a_chosen_one_stays(site, pages, editor):
    pipeline = site.pipeline()
    times = ["01 01:00", "01 02:00", "02 01:00"]
    bill = "".join(f"2026-09-{time}:00,2026-09-01,Disks\n" for time in times)
    site.upload(f"pipelines/{pipeline['id']}/sample/", f"used,billed,what\n{bill}")
    rates = site.lookup("Month,Rate\n2026-09-01,0.9\n", "Month")
    site.lookup("k,v\nDisks,Storage\n", name="Towers")
    url = pages.url("rules:new_rule", pipeline["id"])
    form = Controls(editor.get(url, {"lookup": rates["id"]}).text).values
    assert form["match.0.field"] == ["billed"]
    assert redrawn(editor, url, form, "lookup:", lookup="Towers")["match.0.field"] == ["what"]
    chosen = redrawn(editor, url, form, "lookup:", lookup="Towers", match__0__field="used")
    assert chosen["match.0.field"] == ["used"]


def test_a_split_is_proposed_whole_once_its_column_is_chosen(site, pages, editor):
    team = {"name": "T", "type": "set", "field": "Team", "value": "x"}
    url = pages.url("rules:new_rule", site.pipeline(team, weight="Cost")["id"])
    shares = site.lookup("Service,Team,Percent\nLogs,shop,60\nLogs,search,40\n", "Team")
    form = Controls(editor.get(url, {"lookup": shares["id"]}).text).values
    form = redrawn(editor, url, form, "column:match.0.column", match__0__column="Service")
    form = redrawn(editor, url, form, "pick:pick", pick="split")
    assert (form["output.0.field"], form["output.0.column"]) == (["Team"], ["Team"])
    assert (form["share"], "output.1.column" in form) == (["Percent"], False)
    assert "Cost" in form["amounts"]


def test_a_condition_keeps_its_values_and_case_through_any_operator(site, pages, editor):
    when = {"field": "a", "op": "in", "value": ["x", "y"], "ignore_case": True}
    [url] = rule_urls(editor, pages, site.pipeline({"name": "D", "type": "drop", "when": when}))
    form = Controls(editor.get(url).text).values
    for op in ("equals", "is_empty", "gt", "not_in"):
        form = redrawn(editor, url, form, "condition_op:when.items.0.op", when__items__0__op=op)
    assert list(filter(None, form["when.items.0.values"])) == ["x", "y"]
    assert form["when.items.0.ignore_case"] == ["true"]


def test_a_match_keeps_its_choices_through_other_operators_and_columns(site, pages, editor):
    lookup = site.lookup("k,other,v\na,b,c\n")
    url = pages.url("rules:new_rule", site.pipeline()["id"])
    form = Controls(editor.get(url, {"lookup": lookup["id"]}).text).values
    form |= {"match.0.separator": ";", "match.0.ignore_case": [], "match.0.end_column": "v"}
    for op in ("range", "cidr", "one_of"):
        form = redrawn(editor, url, form, "operator:match.0.op", match__0__op=op)
    form = redrawn(editor, url, form, "column:match.0.column", match__0__column="other")
    kept = [form[f"match.0.{key}"] for key in ("op", "separator", "ignore_case", "end_column")]
    assert kept == [["one_of"], [";"], [], ["v"]]


def test_what_was_typed_for_one_lookup_moves_to_another(site, pages, editor):
    first, second = site.lookup("k,v,w\na,b,c\n"), site.lookup("code,name\na,b\n", "code")
    url = pages.url("rules:new_rule", site.pipeline()["id"])
    form = Controls(editor.get(url, {"lookup": first["id"]}).text).values
    form |= {"match.0.field": "in", "output.0.field": "Mine", "output.0.default": "?"}
    form = redrawn(editor, url, form, "lookup:lookup", lookup=second["name"])
    assert (form["match.0.field"], form["match.0.column"]) == (["in"], ["code"])
    output = [form[f"output.0.{key}"] for key in ("field", "column", "default")]
    assert (output, "output.1.field" in form) == ([["Mine"], ["name"], ["?"]], False)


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
