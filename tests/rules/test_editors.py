"""Two editors at one pipeline: a page that was opened earlier loses nobody's work."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from lookupsite.engine.documents.document import to_data
from lookupsite.tenants.models import User
from rules.models import Pipeline
from rules.services.pipelines import change_pipeline
from tests.rules.forms import Controls, rule_urls
from tests.support.site import refused, rule


def setting(name, value="v", **keys):
    return {"name": name, "type": "set", "field": name.lower(), "value": value} | keys


A, B, C = map(setting, "ABC")


class Shared:
    """A pipeline that one editor has in the pages, while another changes it through the API."""

    def __init__(self, site, pages, editor):
        self.site, self.pages, self.editor = site, pages, editor
        self.pipeline = site.pipeline(A, B, C, name="Bills", tags=["old"])
        self.path = f"pipelines/{self.pipeline['id']}/"

    def url(self, name):
        return self.pages.url(f"rules:{name}", self.pipeline["id"])

    def rule_urls(self):
        return rule_urls(self.editor, self.pages, self.pipeline)

    def ids(self):
        return [url.split("/")[-2] for url in self.rule_urls()]

    def open(self, url):
        return Controls(self.editor.get(url).text).values

    def press(self, verb, rule_id):
        return self.editor.post(self.url("rules"), {"do": f"{verb}:{rule_id}"})

    def confirm(self, asked):
        return self.editor.post(self.url("rules"), Controls(asked.text).values)

    def send_again(self, url, refusal):
        assert refusal.status_code == 400
        assert self.editor.post(url, Controls(refusal.text).values).status_code == 302

    def patch(self, **keys):
        self.site.post(self.path, keys, "PATCH")

    def now(self, *keys):
        saved = self.site.get(self.path)
        return [saved[key] for key in keys]

    def rules(self, *keys):
        return [tuple(each.get(key) for key in keys) for each in self.now("rules")[0]]


@pytest.fixture
def shared(site, pages, editor):
    return Shared(site, pages, editor)


def test_a_rule_keeps_its_address_when_it_is_moved_changed_or_renamed(shared):
    a, b, c = shared.ids()
    shared.patch(rules=[C, A | {"value": "new"}, B])
    assert shared.ids() == [c, a, b]
    shared.patch(rules=[C, A, B | {"name": "Renamed"}, setting("D")])
    assert shared.ids()[:3] == [c, a, b]
    assert len(set(shared.ids())) == 4


def test_a_button_acts_on_its_rule_wherever_that_is_now(shared):
    a, _, _ = shared.ids()
    shared.patch(rules=[C, B, A])
    shared.press("up", a)
    shared.press("off", a)
    assert shared.rules("name", "enabled") == [("C", True), ("A", False), ("B", True)]


def test_a_rule_form_is_merged_with_a_move_a_switch_and_another_edit(shared, editor):
    form = shared.open(url := shared.rule_urls()[0])
    shared.patch(rules=[B, A | {"enabled": False, "description": "Theirs"}])
    assert editor.post(url, form | {"target.value": "v "}).status_code == 302
    assert shared.rules("value", "enabled", "description")[1] == ("v ", False, "Theirs")


@pytest.mark.parametrize(("was", "typed", "saved"), [(1, "true", True), (None, '""', "")])
def test_a_change_to_a_value_that_is_nearly_the_same_is_saved(shared, editor, was, typed, saved):
    extract = {"name": "E", "type": "extract", "from": "a", "json_key": "b", "field": "c"}
    shared.patch(rules=[extract | {"default": was}])
    [url] = shared.rule_urls()
    editor.post(url, shared.open(url) | {"target.default": typed})
    assert repr(shared.rules("default")) == repr([(saved,)])


def test_every_clash_in_a_rule_is_listed_and_a_second_save_keeps_mine(shared, editor):
    form = shared.open(url := shared.rule_urls()[0])
    shared.patch(rules=[A | {"value": "theirs", "field": "t", "write": "if_empty"}])
    refusal = editor.post(url, form | {"target.value": "mine", "target.field": "m"})
    assert "Value is now “theirs”" in refusal.text
    assert "Field is now “t”" in refusal.text
    shared.send_again(url, refusal)
    assert shared.rules("value", "field", "write") == [("mine", "m", "if_empty")]


def test_a_rule_whose_type_was_changed_clashes_as_a_whole(shared, editor):
    form = shared.open(url := shared.rule_urls()[0])
    extract = {"name": "A", "type": "extract", "from": "x", "json_key": "k", "field": "a"}
    shared.patch(rules=[extract | {"description": "Theirs"}])
    shared.send_again(url, editor.post(url, form | {"target.value": "mine"}))
    assert shared.rules("type", "value", "description") == [("set", "mine", "Theirs")]


def test_a_rule_that_was_deleted_meanwhile_can_be_saved_as_new(shared, editor):
    form = shared.open(url := shared.rule_urls()[0])
    shared.patch(rules=[B, C])
    refusal = editor.post(url, form | {"target.value": "mine"})
    assert ("deleted that rule" in refusal.text, editor.get(url).status_code) == (True, 404)
    shared.send_again(url, refusal)
    assert shared.rules("name", "value") == [("B", "v"), ("C", "v"), ("A", "mine")]


def test_a_new_rule_that_is_sent_twice_is_added_once(shared, editor):
    form = shared.open(url := shared.url("new_rule")) | {"type": "set", "target.field": "d"}
    assert [editor.post(url, form).status_code for _ in range(2)] == [302, 302]
    assert len(shared.ids()) == 4


def test_old_settings_change_only_what_their_editor_changed(shared, editor):
    form = shared.open(url := shared.url("settings"))
    theirs = {"bypass": True, "remove_fields": ["ssn"], "aliases": {"a": ["b"]}}
    shared.patch(**theirs, tags=["old", "theirs"], rules=[C], file_options={"decimal": ","})
    mine = {"description": "Mine", "tags": ["mine"], "remove_fields": ["pin"], "file-sheet": "S"}
    assert editor.post(url, form | mine).status_code == 302
    assert shared.now("description", "bypass", "remove_fields", "tags", "aliases") == [
        *("Mine", True, ["ssn", "pin"], ["mine", "theirs"], {"a": ["b"]})
    ]
    assert shared.now("file_options") == [{"sheet": "S", "decimal": ","}]
    assert shared.rules("name") == [("C",)]


def test_old_yaml_is_merged_rule_by_rule(shared, editor):
    form = shared.open(url := shared.url("yaml"))
    shared.patch(description="Theirs", rules=[C, A | {"enabled": False}, setting("T")])
    text = form["text"][0].replace("field: a", "field: mine")
    text += "  - {name: M, type: set, field: m, value: v}\n"
    assert editor.post(url, form | {"text": text}).status_code == 302
    assert shared.now("description") == ["Theirs"]
    assert shared.rules("field", "enabled") == [
        *(("c", True), ("m", True), ("mine", False), ("t", True))
    ]


def test_clashes_in_yaml_are_listed_and_a_second_save_keeps_mine(shared, editor):
    form = shared.open(url := shared.url("yaml"))
    shared.patch(weight="theirs", rules=[A | {"value": "theirs"}, C])
    text = form["text"][0].replace("field: a", "field: x").replace("field: b", "field: y")
    refusal = editor.post(url, form | {"text": text})
    assert "The rule “A” is now" in refusal.text
    assert "The rule “B” is now nothing" in refusal.text
    shared.send_again(url, refusal)
    assert (shared.rules("field"), shared.now("weight")) == ([("x",), ("y",), ("c",)], ["theirs"])


def test_the_admin_merges_and_lists_clashes_too(shared, pages):
    operator = pages(User.objects.create_superuser("operator@example.com"))
    url = reverse("admin:rules_pipeline_change", args=[shared.pipeline["id"]])
    form = Controls(operator.get(url).text).values
    shared.patch(name="Theirs", bypass=True)
    text = form["document"][0].replace("Bills", "Mine")
    refusal = operator.post(url, {"seen": form["seen"], "document": text})
    assert "Name is now “Theirs”" in refusal.text
    operator.post(url, {"seen": Controls(refusal.text).values["seen"], "document": text})
    assert shared.now("name", "bypass") == ["Mine", True]


def test_a_pipeline_that_changed_is_not_deleted_or_resumed_unawares(shared, editor, site, cast):
    shared.patch(description="Newer")
    editor.post(shared.url("delete"), {"seen": "1"})
    site.as_user(cast.admin).post(f"{shared.path}pause/")
    editor.post(shared.url("resume"), {"seen": f'"{cast.editor.email}"'})
    assert shared.now("description", "paused") == ["Newer", True]


def test_an_import_asks_before_it_replaces_and_again_after_a_change(shared, editor, pages):
    url = pages.url("rules:import")
    asked = editor.post(url, {"file": SimpleUploadedFile("b.yaml", b"name: bills\nrules: []")})
    assert "exists already" in asked.text
    shared.patch(description="Newer")
    asked = editor.post(url, Controls(asked.text).values)
    assert ("changed since" in asked.text, len(shared.ids())) == (True, 3)
    shared.send_again(url, asked)
    assert shared.ids() == []


def test_a_file_that_is_picked_again_does_not_undo_a_change_of_name(shared, editor, pages, site):
    url, content = pages.url("rules:import"), b"name: Bills\nrules: []"
    form = Controls(editor.post(url, {"file": SimpleUploadedFile("b.yaml", content)}).text).values
    again = {"text": "name: Copy\nrules: []", "file": SimpleUploadedFile("b.yaml", content)}
    shared.send_again(url, editor.post(url, form | again))
    listed = site.get("pipelines/")["results"]
    assert [(each["name"], len(each["rules"])) for each in listed] == [("Bills", 3), ("Copy", 0)]


@pytest.mark.parametrize(("verb", "which"), [("off", 0), ("down", 0), ("delete", 0), ("top", 1)])
def test_taking_a_field_from_a_later_rule_is_asked_about(shared, site, verb, which):
    every_column = rule(site.lookup("k,team\na,web\n")) | {"output": []}
    shared.patch(rules=[every_column, setting("Label", "[{Team}]")])
    before = shared.now("rules")
    asked = shared.press(verb, shared.ids()[which])
    assert "“Label” reads the field “Team”" in asked.text
    assert shared.now("rules") == before
    shared.confirm(asked)
    assert shared.now("rules") != before


def test_a_rule_that_changed_while_its_deletion_was_asked_about_stays(shared):
    asked = shared.press("delete", shared.ids()[0])
    shared.patch(rules=[A | {"value": "theirs"}])
    assert "changed the rules meanwhile" in shared.confirm(asked).text
    assert shared.rules("value") == [("theirs",)]


@pytest.mark.parametrize(("enabled", "cause"), [(True, "runs too late"), (False, "is off")])
def test_a_run_names_the_rule_that_should_have_written_a_field(site, enabled, cause):
    pipeline = site.pipeline(setting("Label", "[{team}]"), setting("Team", enabled=enabled))
    refused(lambda: site.run(pipeline, "n\n1\n"), f"The rule “Team” writes it, but {cause}")


def test_a_change_is_made_again_on_a_save_that_got_in_between(shared, scope):
    def edit(now):
        if not now.document.bypass:
            change_pipeline(now, lambda other: to_data(other.document) | {"bypass": True})
        return to_data(now.document) | {"weight": "cost"}

    change_pipeline(Pipeline.objects.get(), edit)
    assert shared.now("bypass", "weight") == [True, "cost"]


def test_patches_that_are_sent_at_once_all_count(live):
    path = f"pipelines/{live.site.pipeline()['id']}/"
    keys = {"bypass": True, "weight": "cost", "description": "New", "remove_fields": ["ssn"]}
    with ThreadPoolExecutor(len(keys)) as pool:
        list(pool.map(lambda key: live.site.post(path, {key: keys[key]}, "PATCH"), keys))
    assert live.site.get(path).items() >= keys.items()
