import pytest
from drf_spectacular.generators import SchemaGenerator

from lookupsite.engine.runner.chunks import tapering
from lookupsite.jobs.models import Job
from rules.models import Sample
from tests.support.site import records, refused, rule


def test_a_tower_is_filled_in_for_the_rows_that_pass_the_filter(site):
    towers = site.lookup("Service,Tower\nDisks,Storage\nFunctions,Compute\n", "Service")
    tower = {
        "name": "Tower",
        "lookup": towers["name"],
        "when": {"field": "Cloud", "op": "equals", "value": "North"},
        "match": [{"field": "Service Name", "column": "Service"}],
    }
    bill = "Cloud,Service Name\nNorth,Disks\nSouth,Functions\nNorth,Queues\n"
    run = site.run(site.pipeline(tower), bill)
    assert run["content"] == (
        b"Cloud,Service Name,Tower\nNorth,Disks,Storage\nSouth,Functions,\nNorth,Queues,\n"
    )
    counts = {"matched": 1, "unmatched": 1, "skipped": 1, "ambiguous": 0, "applied": 0}
    assert run["rules"] == [{"name": "Tower", **counts, "unreadable": 0}]
    assert (run["progress"], run["error"], run["stale"]) == (1, None, False)


def test_cells_that_no_rule_wrote_keep_every_byte(site):
    pipeline = site.pipeline(rule(site.lookup("k,v\n007,12.50\nNA,NULL\n")))
    run = site.run(pipeline, '"in",n\n007," 1.0"\n"NA",1e5\n7,"say ""a"""\n,N/A\n')
    assert run["content"] == (
        b'"in",n,out\n007," 1.0",12.50\n"NA",1e5,NULL\n7,"say ""a""",\n,N/A,\n'
    )


def test_a_file_with_no_rows_gives_its_header(site):
    run = site.run(site.pipeline(rule(site.lookup("k,v\na,b\n"))), "in,n\n")
    assert (run["content"], run["rows_in"]) == (b"in,n,out\n", 0)


def test_a_missing_field_is_named_with_the_nearest_header_and_the_pipeline_learns_it(site):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,1\n"), field="Region Code"))
    refused(lambda: site.run(pipeline, "Regon Code,n\na,1\n"), "Region Code", "Regon Code")
    assert "Regon Code" in site.get(f"pipelines/{pipeline['id']}/sample/")["fields"]


def test_a_run_keeps_the_rules_and_versions_that_it_was_created_with(site):
    lookup = site.lookup("k,v\na,old\n")
    pipeline = site.pipeline(rule(lookup))
    site.version(lookup, "k,v\na,new\n", hold=True)
    with site.jobs_held():
        run = site.upload("runs/", "in\na\n", pipeline=pipeline["id"])
        assert (run["status"], run["progress"]) == ("queued", 0)
        refused(lambda: site.get(f"runs/{run['id']}/output/"), "queued", status=(409,))
        site.post(f"lookups/{lookup['id']}/versions/2/activate/")
        site.post(f"pipelines/{pipeline['id']}/", method="DELETE")
    assert site.finish(run)["content"] == b"in,out\na,old\n"
    refused(lambda: site.post(f"runs/{run['id']}/rerun/"), "deleted", status=(409,))


def test_a_small_file_is_one_job(site):
    run = site.run(site.pipeline(rule(site.lookup("k,v\na,b\n"))), "in\na\n")
    kinds = Job.everywhere.filter(subject=run["id"]).order_by("id").values_list("kind", flat=True)
    assert list(kinds) == ["runs.begin", "runs.tidy"]


@pytest.mark.parametrize(("parts", "workers"), [(3, 2), (256, 2), (256, 7), (12_800, 100)])
def test_chunks_cover_the_file_and_shrink_so_that_workers_finish_together(parts, workers):
    spans, busy = list(tapering(parts, 16, workers)), [0] * workers
    assert [part for span in spans for part in span] == list(range(parts))
    for span in spans:
        assert len(span) <= 16
        busy[busy.index(min(busy))] += len(span)
    assert max(busy) - min(busy) <= 1


def test_a_paused_pipeline_refuses_a_run(site):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n")))
    site.post(f"pipelines/{pipeline['id']}/pause/")
    refused(lambda: site.run(pipeline, "in\na\n"), "paused", status=(409,))


def test_another_tenant_can_use_neither_the_pipeline_nor_the_run(site, cast):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n")))
    run, outsider = site.run(pipeline, "in\na\n"), site.as_user(cast.outsider)
    refused(lambda: outsider.run(pipeline, "in\na\n"), status=(404,))
    refused(lambda: outsider.get(f"runs/{run['id']}/output/"), status=(404,))
    assert outsider.get("runs/", pipeline=pipeline["id"])["results"] == []


def test_a_run_again_keeps_its_options_but_for_those_given(site):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,=1\n"), field="column_1"))
    first = site.run(pipeline, "a|x\nb|y\n", header=False, delimiter="|")
    assert first["content"].splitlines()[-2:] == [b"a|x|'=1", b"b|y|"]
    again = site.finish(site.post(f"runs/{first['id']}/rerun/", {"raw": True}))
    assert again["content"].splitlines()[-2:] == [b"a|x|=1", b"b|y|"]
    assert again["previous"] == first["id"]


def test_a_preview_shows_what_was_read_and_starts_nothing(site):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n")))
    preview = site.upload("runs/preview/", "Report;\nIN;n\na;1\na;1;2\n", pipeline=pipeline["id"])
    assert (preview["read"], preview["written"]) == ({"in": "IN"}, ["out"])
    assert (preview["read_as"]["delimiter"], preview["read_as"]["skipped_lines"]) == (";", 1)
    assert preview["rows"] == [{"IN": "a", "n": "1", "out": "b"}]
    assert [reject["line"] for reject in preview["rejects"]] == [4]
    lacking = site.upload("runs/preview/", "inn,n\na,1\n", pipeline=pipeline["id"])
    assert "inn" in lacking["error"]
    assert lacking["rows"] == [{"inn": "a", "n": "1"}]
    assert site.get("runs/")["results"] == []


def test_runs_are_filtered_and_listed_with_a_fixed_number_of_queries(
    site, django_assert_max_num_queries
):
    lookup = site.lookup("k,v\na,b\n")
    one, other = site.pipeline(rule(lookup)), site.pipeline(rule(site.lookup("k,v\na,c\n")))
    site.run(one, "in\na\n", filename="März.csv")
    site.run(other, "in\na\n", filename="April.csv")
    refused(lambda: site.run(other, "x\na\n", filename="May.csv"))
    site.version(lookup, "k,v\na,z\n")

    def names(**query):
        return [run["file_name"] for run in site.get("runs/", **query)["results"]]

    with django_assert_max_num_queries(4):
        assert names() == ["May.csv", "April.csv", "März.csv"]
    assert names(name="MÄR") == names(stale="true") == names(pipeline=one["id"]) == ["März.csv"]
    assert names(pipeline=one["name"].upper()) == ["März.csv"]
    assert names(status=["failed", "queued"]) == ["May.csv"]
    assert names(stale="false", page_size=1, page=2) == ["April.csv"]


def test_the_original_file_can_be_downloaded(site):
    run = site.run(site.pipeline(rule(site.lookup("k,v\na,b\n"))), "in\na\n")
    assert records(site.send("GET", f"runs/{run['id']}/input/")) == [{"in": "a"}]


def test_a_file_that_fails_becomes_the_sample_only_of_a_pipeline_that_has_none(site, scope):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n")))
    refused(lambda: site.run(pipeline, "first\na\n", filename="first.csv"), "no field")
    assert Sample.objects.get().origin == "first.csv"
    site.run(pipeline, "in\na\n", filename="right.csv")
    refused(lambda: site.run(pipeline, "wrong\na\n", filename="wrong.csv"), "no field")
    assert (Sample.objects.get().origin, Sample.objects.get().fields[0]) == ("right.csv", "in")


def test_routes_that_change_something_refuse_an_unknown_key(site):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n")))
    run = site.run(pipeline, "in\nlost\n")["id"]
    for path in ("runs/", "runs/preview/", f"runs/{run}/fixes/"):
        refused(lambda path=path: site.upload(path, "in\na\n", fromat="csv"), "fromat")
    for path in ("watches/", *(f"runs/{run}/{name}/" for name in ("rerun", "cancel", "retry"))):
        refused(lambda path=path: site.post(path, {"fromat": "csv"}), "fromat")
    assert site.get("runs/", cache="1")["count"] == 1


def test_an_upload_is_taken_as_the_api_reference_fills_it_in(site):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n")))
    schemas = SchemaGenerator().get_schema(public=True)

    def prefilled(name):
        fields = schemas["components"]["schemas"][name]["properties"]
        return {key: fields[key]["example"] for key in fields.keys() - {"file", "pipeline"}}

    run = site.run(pipeline, "in\nlost\n", **prefilled("NewRunRequest"))
    fix = site.upload(f"runs/{run['id']}/fixes/", "k,v\nlost,x\n", **prefilled("NewFixRequest"))
    assert fix["rows"] == 1
