import errno
from types import SimpleNamespace

import pytest

from ingestion.models import Chunk, Run
from ingestion.services.runs import delete_run
from lookupsite.engine.runner import chunks as chunks_module
from lookupsite.engine.runner.runner import Runner
from lookupsite.files import store
from lookupsite.jobs.models import Job
from lookupsite.jobs.queue import retry
from lookupsite.jobs.worker import claim, perform
from lookupsite.tenants.scope import all_tenants
from tests.support.site import records, refused, rule, table

NOTE = 'first line\n7,k7,"looks like a row"\n8,k8,x\n9,k9,y\n10,k1,z\nlast line'


def bill(rows):
    return table([("n", "in", "note"), *((n, f"k{n % 10}", NOTE) for n in range(rows))])


def enriched(rows):
    outs = [f'say "{n}", twice' if n < 9 else "" for n in range(10)]
    return [
        {"n": str(n), "in": f"k{n % 10}", "note": NOTE, "out": outs[n % 10]} for n in range(rows)
    ]


def pipeline_on(site):
    codes = table([("k", "v"), *((f"k{n}", f'say "{n}", twice') for n in range(9))])
    return site.pipeline(rule(site.lookup(codes)))


def work(jobs):
    for _ in range(jobs):
        perform(claim())


def files_of(cast, run):
    return list(store.backend().keys(f"{cast.tenant.pk}/runs/{run['id']}"))


@pytest.fixture
def pipeline(site, settings):
    settings.CHUNK_BYTES = 1000
    return pipeline_on(site)


@pytest.fixture
def attempts(monkeypatch):
    """Counts the attempts at chunks. Those whose numbers are in `faults` raise one."""
    real, seen = Runner.enrich_chunk, SimpleNamespace(count=0, faults={})

    def enrich(*args):
        seen.count += 1
        if fault := seen.faults.get(seen.count):
            raise fault
        return real(*args)

    monkeypatch.setattr(Runner, "enrich_chunk", enrich)
    return seen


def test_real_workers_keep_the_order_of_many_small_chunks_with_line_breaks_in_cells(live):
    text = bill(6000)
    assert len(text) > 25 * int(live.server.env["LOOKUPSITE_CHUNK_BYTES"])
    run = live.site.run(pipeline_on(live.site), text)
    assert records(run["content"]) == enriched(6000)
    assert (run["rules"][0]["matched"], run["rules"][0]["unmatched"]) == (5400, 600)
    [missed] = live.site.get(f"runs/{run['id']}/unmatched/")["results"]
    assert (missed["values"], missed["rows"]) == (["k9"], 600)


def test_chunks_that_started_inside_a_cell_are_done_again_and_their_pieces_cleared(
    site, pipeline, attempts, cast, scope
):
    run = site.run(pipeline, bill(100))
    assert records(run["content"]) == enriched(100)
    assert attempts.count > len(files_of(cast, run)) == 8
    assert not Chunk.objects.exists()


def test_a_result_is_whole_wherever_files_are_kept(either_store, site, pipeline):
    run = site.upload("runs/", bill(30) + "1,k1,a,extra\n", pipeline=pipeline["id"])
    assert site.wait(f"runs/{run['id']}/")["rows_rejected"] == 1
    with all_tenants(), Run.objects.get().output.source().open() as result:
        assert records(result.read()) == enriched(30)


def test_chunks_of_different_sizes_give_the_same_result(site, pipeline, monkeypatch):
    monkeypatch.setattr(chunks_module, "SMALLEST_CHUNK", 200)
    assert records(site.run(pipeline, bill(100))["content"]) == enriched(100)


def test_rejects_of_late_chunks_have_the_files_own_line_numbers(site, pipeline):
    run = site.run(
        pipeline, "in,n\n" + "k1,1\n" * 700 + "k1,1,extra\n" + "k1,1\n" * 300 + "a,b,c\n"
    )
    rejects = records(site.send("GET", f"runs/{run['id']}/rejects/"))
    assert [row["line"] for row in rejects] == ["702", "1003"]


def test_an_encoding_that_shows_only_in_the_last_chunk_holds_for_result_and_rows(site, pipeline):
    text = "in,n\n" + "k1,plain\n" * 400 + "k2,Déjà payé à l'hôtel\n"
    run = site.run(pipeline, text.encode("cp1252"))
    assert run["content"].startswith(b"\xef\xbb\xbf")
    [row] = site.get(f"runs/{run['id']}/rows/", search="HÔTEL")["results"]
    assert row["cells"] == records(run["content"])[-1]


def test_a_certain_fault_fails_the_run_before_the_other_chunks_are_read(site, pipeline, attempts):
    refused(lambda: site.run(pipeline, 'in,n\nk1,"open"x"\n' + "k1,1\n" * 4000), "Line 2")
    assert attempts.count == 1


def test_progress_counts_the_finished_chunks_and_no_part_of_the_result_is_offered(site, pipeline):
    with site.jobs_held():
        run = site.upload("runs/", "in,n\n" + "k1,1\n" * 1950, pipeline=pipeline["id"])
        work(1 + 4)
        now = site.get(f"runs/{run['id']}/")
        assert (now["status"], now["progress"]) == ("running", 0.4)
        refused(lambda: site.get(f"runs/{run['id']}/output/"), "running", status=(409,))
        assert site.get("downloads/")["results"] == []


def test_a_cancelled_run_stops_and_leaves_no_file_even_if_a_worker_was_busy(
    site, pipeline, cast, mailoutbox
):
    with site.jobs_held():
        run = site.upload("runs/", bill(100), pipeline=pipeline["id"])
        work(3)
        busy = claim()
        assert site.post(f"runs/{run['id']}/cancel/")["status"] == "cancelled"
        perform(busy)
    assert site.get(f"runs/{run['id']}/")["status"] == "cancelled"
    assert (files_of(cast, run), mailoutbox) == ([], [])
    refused(lambda: site.get(f"runs/{run['id']}/output/"), "cancelled", status=(409,))
    assert records(site.finish(site.post(f"runs/{run['id']}/rerun/"))["content"]) == enriched(100)


def test_a_piece_written_after_its_run_was_deleted_is_removed(site, pipeline, cast, monkeypatch):
    real = Runner.enrich_chunk

    def enrich_and_be_overtaken(*args):
        report = real(*args)
        delete_run(Run.objects.get())
        work(Job.objects.filter(status="queued").count())
        return report

    monkeypatch.setattr(Runner, "enrich_chunk", enrich_and_be_overtaken)
    for rows in (2, 100):
        assert files_of(cast, site.upload("runs/", bill(rows), pipeline=pipeline["id"])) == []


def test_cancelling_a_finished_run_changes_nothing(site, pipeline):
    run = site.run(pipeline, bill(2))
    assert site.post(f"runs/{run['id']}/cancel/")["status"] == "done"
    assert site.finish(run)["content"] == run["content"]


def test_a_worker_that_lost_its_lease_cannot_count_its_chunk_twice(site, pipeline):
    with site.jobs_held():
        run = site.upload("runs/", bill(100), pipeline=pipeline["id"])
        work(1)
        stalled = claim()
        Job.everywhere.filter(id=stalled.job.id).update(status="queued")
        taker = claim()
        perform(stalled)
        perform(taker)
        assert site.get(f"runs/{run['id']}/")["progress"] == 1 / 8
    assert records(site.finish(run)["content"]) == enriched(100)


def test_after_a_full_disk_a_retry_does_only_what_is_left(site, pipeline, attempts):
    attempts.faults[4] = OSError(errno.ENOSPC, "No space left")
    run = site.upload("runs/", "in,n\n" + "k1,1\n" * 1950, pipeline=pipeline["id"])
    refused(lambda: site.finish(run), "disk is full")
    refused(lambda: site.get(f"runs/{run['id']}/output/"), "failed", status=(409,))
    assert site.finish(site.post(f"runs/{run['id']}/retry/"))["rows_out"] == 1950
    assert attempts.count == 10 + 1
    refused(lambda: site.post(f"runs/{run['id']}/retry/"), "Only a failed", status=(409,))


def test_a_chunk_that_always_crashes_fails_the_run_and_the_operator_can_retry_its_job(
    site, pipeline, attempts, scope
):
    attempts.faults.update(dict.fromkeys((2, 3, 4), ZeroDivisionError()))
    run = site.upload("runs/", bill(100), pipeline=pipeline["id"])
    refused(lambda: site.finish(run), "crashed")
    with site.jobs_held():
        retry(run["id"])
    assert records(site.finish(run)["content"]) == enriched(100)


def test_progress_goes_on_from_one_pass_over_the_input_to_the_next(site, settings):
    settings.CHUNK_BYTES = 1000
    teams = site.lookup("k,v\nnet,a\n")
    split = rule(teams) | {"pick": "split", "share_by": "cost", "amounts": ["cost"]}
    pipeline, shares = site.pipeline(split), []
    with site.jobs_held():
        text = "in,out,cost\n" + "x,a,1\n" * 600
        run = site.upload("runs/", text, pipeline=pipeline["id"])
        while attempt := claim():
            perform(attempt)
            shares.append(site.get(f"runs/{run['id']}/")["progress"])
    assert shares == sorted(shares)
    assert {0.25, 0.5, 0.75, 1} <= set(shares)
