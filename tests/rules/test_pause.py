from tests.support.site import refused, rule


def test_a_paused_pipeline_refuses_events_and_runs_until_it_is_resumed(site, cast):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n")))
    path = f"pipelines/{pipeline['id']}/"
    assert site.post(path + "pause/")["paused"]
    assert site.post(path, pipeline, "PUT")["paused"]
    for action in (
        lambda: site.enrich(pipeline, {"in": "a"}),
        lambda: site.post(path + "explain/", {"in": "a"}),
        lambda: site.run(pipeline, "in,n\na,1\n"),
    ):
        refused(action, "paused", cast.editor.email, status=(409,))
    assert not site.post(path + "resume/")["paused"]
    assert site.enrich(pipeline, {"in": "a"})["out"] == "b"
