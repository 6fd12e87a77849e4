"""Documents as YAML, through the API and the command."""

import json

import pytest
import yaml
from django.core.management import CommandError, call_command

from tests.support.site import refused

DOCUMENT = """
name: 2026
tags: [007, no]
empty_values: [NULL, null, ~]
aliases: {value: [1, true]}
weight: null
rules:
  - name: Country
    enabled: yes
    lookup: Codes
    when: {field: 1, op: in, value: [007, NO, 12.50, 2026-01-31, 1e5, 1_000, 0x1F, 12, 1.5, true]}
    match: [{field: in, column: k, ignore_case: True, as_number: true}]
    output: [{field: out, column: v, default: "12"}, {field: tiny, value: 1e-07}]
"""


@pytest.fixture
def load(site):
    site.lookup("k,v\na,b\n", name="Codes")
    return lambda text: json.loads(site.send("POST", "pipelines/import/", text, "application/yaml"))


def test_yaml_keeps_what_was_typed(load):
    saved = load(DOCUMENT)
    assert (saved["name"], saved["tags"], saved["weight"]) == ("2026", ["007", "no"], None)
    assert (saved["empty_values"], saved["aliases"]) == (
        ["NULL", "null", "~"],
        {"value": ["1", "true"]},
    )
    (country,) = saved["rules"]
    as_typed = ["007", "NO", "12.50", "2026-01-31", "1e5", "1_000", "0x1F"]
    assert country["when"]["value"] == [*as_typed, 12, 1.5, True]
    assert (country["match"][0]["ignore_case"], country["output"][0]["default"]) == (True, "12")


def test_an_export_imports_as_the_same_pipeline_and_any_yaml_reader_agrees(site, load):
    saved = load(DOCUMENT)
    exported = site.send("GET", f"pipelines/{saved['id']}/export/")
    assert load(exported) | {"updated_at": ""} == saved | {"updated_at": ""}
    assert yaml.safe_load(exported)["rules"][0]["when"] == saved["rules"][0]["when"]


def test_a_key_that_is_left_blank_takes_its_default(load):
    match = "match: [{field: in, column: k, ignore_case: null}]"
    blank = load(
        f"name: A\ndescription:\nempty_values: null\nrules:\n- {{name: r, lookup: Codes, {match}, "
        "output: null}"
    )
    assert (blank["description"], blank["empty_values"]) == ("", [])
    assert blank["rules"][0]["output"] == []


def test_a_filter_can_be_shared_through_an_anchor(load):
    text = "name: A\nwhen: &w {field: a, op: not_empty}\nrules: [{name: d, type: drop, when: *w}]"
    assert load(text)["rules"][0]["when"] == {"field": "a", "op": "not_empty"}


def test_a_document_that_cannot_be_taken_is_refused_with_its_cause(load):
    doubling = "a0: &a0 [x, x]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
    )
    for text, words in [
        (doubling, "aliases"),
        ("a: &a [*a]", "levels"),
        ("name: " + "[" * 200 + "]" * 200, "levels"),
        ("- " * 100_000, "levels"),
        ('{"name": ' + "[" * 100_000, "levels"),
        ("name: A\nname: B\nrules: []", "“name” is repeated"),
        ('{"name": "A", "rules": [], "rules": []}', "“rules” is repeated"),
        ('{"name": "A", "rules": [], "weight": NaN}', "NaN"),
        ("name: A\nrules:\n  - a: [b\n", "line 4"),
        ("name: A\nrules: [{name: s, type: set, field: a, value: {{b}}}]", "quotes"),
        ("name: A\nrules:\n- name: s\n  type: set\n  field: a\n  value: {b}", "quotes"),
        ("name: A\nrules:\n- name: s\n  type: set\n  field: a\n  value: {b}/{c}", "quotes"),
        ("name: A\ntags: cost\nrules: []", "must be a list"),
        ("name: A\nnotes:\nrules: []", "“notes” is not known"),
        ("name: !!python/name:os.sep ''\nrules: []", "name"),
        ("name: A\n---\nname: B", "document"),
        (b"name: \xff", "cannot be read"),
        ("", "name and rules"),
        ("#" * (3 << 20), "2 MB"),
    ]:
        refused(lambda text=text: load(text), words)


def test_the_command_creates_a_pipeline_and_then_updates_it(site, load, cast, tmp_path, capsys):
    def apply(text):
        (file := tmp_path / "pipeline.yaml").write_text(text, encoding="utf-8-sig")
        call_command("apply_pipeline", file, tenant=cast.tenant.slug)
        return capsys.readouterr().err

    assert apply(DOCUMENT).startswith("Created 2026")
    assert apply(json.dumps({"name": "2026", "rules": []}, indent="\t")).startswith("Updated 2026")
    assert [each["rules"] for each in site.get("pipelines/")["results"]] == [[]]
    with pytest.raises(CommandError, match="Nowhere"):
        apply(DOCUMENT.replace("Codes", "Nowhere"))
