import pytest
import yaml
from django.urls import reverse

from enrichment.models import Tag
from enrichment.services.tags import delete_tag
from tests.support.site import Refused, refused

SET = {"name": "S", "type": "set", "field": "a", "value": "new"}
LOOK = {"name": "L", "lookup": "T", "match": [{"field": "a", "column": "k"}]}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"name": "x" * 201}, "In rule 2, “name”: This can have at most 200 characters."),
        ({"version": 0}, "In rule 2, “version”: This must be 1 or more."),
        ({"version": "new"}, "In rule 2, “version”: This must be a whole number."),
        ({"lookup": 7}, "In rule 2, “lookup”: This must be text, in quotes."),
        ({"match": [{"field": "a"}]}, "In rule 2, match 1: The key “column” is missing."),
        ({"when": {"any": [3]}}, "In rule 2, the filter, condition 1: This must be keys"),
    ],
)
def test_a_mistake_is_placed_and_worded_for_people(site, keys, words):
    refused(lambda: site.pipeline(SET, LOOK | keys), words)


def test_programs_get_the_path_of_a_mistake(site):
    with pytest.raises(Refused, match=r"rules\[1\]\.name"):
        site.pipeline(SET, SET | {"name": ""})


@pytest.mark.parametrize(
    ("route", "body"), [("pause", {}), ("resume", {}), ("preview", {"rule": SET})]
)
def test_an_unknown_key_is_refused(site, route, body):
    path = f"pipelines/{site.pipeline()['id']}/{route}/"
    refused(lambda: site.post(path, body | {"until": 1}), "until")


def test_the_examples_in_the_docs_are_accepted_as_they_are(site, client):
    paths = yaml.safe_load(client.get(reverse("api_schema")).content)["paths"]

    def send(method, route, id=""):
        content = paths[f"/api/v1/{route}"][method.lower()]["requestBody"]["content"]
        [example] = content["application/json"]["examples"].values()
        return site.post(route.format(id=id), example["value"], method)

    its = send("POST", "pipelines/")["id"]
    assert send("POST", "pipelines/import/")["id"] == its
    assert send("PUT", "pipelines/{id}/", its)["rules"]
    assert send("PATCH", "pipelines/{id}/", its)["description"]
    assert send("POST", "pipelines/{id}/preview/", its)["records"] == 0


def test_the_preview_of_a_set_rule_passes_over_filled_fields_if_the_rule_does(site):
    path = f"pipelines/{site.pipeline()['id']}/"
    site.post(f"{path}sample/", [{"a": "old"}, {"a": ""}, {}])
    preview = site.post(f"{path}preview/", {"rule": SET | {"write": "if_empty"}})
    assert (preview["applied"], preview["skipped"]) == (2, 1)
    assert preview["examples"][-1] == {"outcome": "skipped", "before": {"a": "old"}, "after": {}}


def test_a_deleted_tag_leaves_the_document(site, scope):
    pipeline = site.pipeline(tags=["Cost", "Web"])
    delete_tag(Tag.objects.get(name="Cost"))
    assert site.get(f"pipelines/{pipeline['id']}/")["tags"] == ["Web"]
