from tests.support.site import refused, rule


def explain(site, pipeline, event):
    return site.post(f"pipelines/{pipeline['id']}/explain/", event)


def test_a_hit_names_its_version_and_row_and_a_miss_its_reason(site):
    pipeline = site.pipeline(rule(site.lookup("k,v\nwestus,West US\n")))
    explained = explain(site, pipeline, {"in": "westus"})
    assert explained["record"] == {"in": "westus", "out": "West US"}
    (hit,) = explained["rules"]
    assert (hit["outcome"], hit["version"]) == ("matched", 1)
    assert hit["row"] == {"k": "westus", "v": "West US"}
    (miss,) = explain(site, pipeline, {"in": "WestUS"})["rules"]
    assert miss["outcome"] == "unmatched"
    assert "letter case" in miss["reason"]


def test_only_one_event_is_explained(site):
    refused(lambda: explain(site, site.pipeline(), [{}, {}]), "one JSON object")
