import json
import re
import subprocess
import time

from tests.stack.machines import Stack
from tests.stack.services import postgres_program
from tests.support.browser import give_files
from tests.support.processes import eventually
from tests.support.site import Site, refused, rule, table
from tests.support.work import Export, Run


def test_both_workers_share_a_run_and_fetch_its_input_about_once(stack, live):
    work = Run(live)
    with stack.halfway(work.start, work.writes_before_halfway) as (path, _):
        assert work.site.get(path)["progress"] > 0.7  # one is held, and the other did the rest
    work.check(path)
    [(key, size)] = stack.postgres.query(
        "SELECT key, size FROM files_storedfile ORDER BY created_at DESC LIMIT 1"
    )
    assert size <= stack.s3.sent[f"/{stack.s3.bucket}/{key}"] < size * 1.5


def test_an_upload_goes_straight_to_s3_and_its_result_comes_straight_back(stack, live):
    site = live.site
    [part] = site.post("uploads/", {"name": "a.csv", "size": 1})["parts"]
    assert part["url"].startswith(stack.s3.url)
    pipeline = site.pipeline(rule(site.lookup("k,v\na,1\n")))
    run = site.post("runs/", {"pipeline": pipeline["id"], "upload": site.resumable(b"in,n\na,b\n")})
    assert site.finish(run)["content"] == b"in,n,out\na,b,1\n"
    assert site.enrich(pipeline, {"in": "a"}) == {"in": "a", "out": 1}


def test_a_browser_uploads_to_s3_and_downloads_from_its_mail(stack, live, page, tmp_path):
    pipeline = live.site.pipeline(rule(live.site.lookup("k,v\na,1\n")))
    (bill := tmp_path / "bill.csv").write_bytes(b"in,n\na,b\n")
    page.goto(live.url(f"runs/new/?pipeline={pipeline['id']}"))
    with page.expect_request(lambda r: r.method == "PUT" and r.url.startswith(stack.s3.url)):
        give_files(page, bill)
    page.locator(".drop-zone [aria-busy]").wait_for(state="detached")
    page.get_by_role("button", name=re.compile("^(Start|Run|Enrich)")).click()
    html = eventually(live.mail)[0].get_body("html").get_content()
    inbox = page.context.new_page()
    inbox.set_content(html)
    with inbox.expect_download() as download:
        inbox.get_by_role("link", name="Download file").click()
    assert download.value.path().read_bytes() == b"in,n,out\na,b,1\n"


def test_an_object_that_changes_during_a_run_fails_it(stack, live):
    bucket = stack.grant_bucket(live)

    def write(note):
        bill = table([("in", "note"), *[("a", note * 100)] * 60_000])
        stack.s3.client.put_object(Bucket=bucket, Key="bill.csv", Body=bill)

    def overwrite_midway(request):
        if request.get("HTTP_RANGE", "").startswith("bytes=3") and "bill" in request["PATH_INFO"]:
            stack.s3.intercept = None
            write("y")

    write("x")
    pipeline = live.site.pipeline(rule(live.site.lookup("k,v\na,1\n")))
    stack.s3.intercept = overwrite_midway
    run = live.site.post("runs/", {"pipeline": pipeline["id"], "object": f"s3://{bucket}/bill.csv"})
    refused(lambda: live.site.finish(run), "changed", status=("failed",))


def test_a_job_that_takes_longer_than_its_lease_is_left_with_its_worker(stack, live):
    work = Export(live)
    with stack.halfway(work.start) as (path, _):
        time.sleep(8)
        held = "SELECT claims FROM jobs_job WHERE status = 'running' AND kind != 'periodic'"
        assert stack.postgres.query(held) == [(1,)]
    work.check(path)


def test_mail_is_sent_again_until_the_server_takes_it(stack, live):
    work = Export(live)
    stack.settle()
    stack.smtp.refusals_left = 4
    work.check(work.start())
    assert (stack.smtp.refusals_left, len(live.mail())) == (0, 1)


def test_logs_are_json_and_hold_no_secret(stack, live):
    def logs():
        return "".join(machine.output() for machine in stack.machines.values())

    def messages():
        return {json.loads(line)["message"] for line in logs().splitlines() if live.slug in line}

    live.site.http.request("GET", live.sign_in_link, redirect=False)
    live.site.lookup("k,v\na,1\n")
    stack.settle()
    eventually(lambda: {"Request answered", "Job done"} <= messages())  # logged after the commit
    assert live.site.token not in logs()
    assert live.sign_in_link.split("/")[-2] not in logs()


def test_the_deployment_checks_are_clean_and_name_a_service_that_is_away(stack):
    env = stack.env | {"LOOKUPSITE_URL": "https://lookups.example.com"}
    check = ["check", "--deploy", "--fail-level", "WARNING"]
    if stack.s3.checks_signatures:  # moto lets every origin in
        assert "does not let pages" in stack.command(*check, env=env).stderr
    stack.command("prepare_bucket", env=env)
    assert (done := stack.command(*check, env=env)).returncode == 0, done.stderr
    wrong = env | {"LOOKUPSITE_FILES_URL": "s3://no-such-bucket"}  # which SeaweedFS would create
    wrong["AWS_SECRET_ACCESS_KEY"] = "wrong"  # which moto would take
    assert "LOOKUPSITE_FILES_URL does not work" in stack.command(*check, env=wrong).stderr


def test_a_backup_restores_to_another_database_and_bucket(stack, live, tmp_path):
    """The steps of docs/deployment.md, with boto3 in the place of `aws s3 sync`."""
    work, s3, postgres = Run(live), stack.s3, stack.postgres
    work.check(path := work.start())
    dump = tmp_path / "lookupsite.dump"
    subprocess.run([postgres_program("pg_dump"), "-Fc", "-f", dump, postgres.url()], check=True)
    bucket = s3.new_bucket()
    [(tenant,)] = postgres.query("SELECT id FROM tenants_tenant WHERE slug = %s", live.slug)
    stack.settle()
    for key in s3.keys(tenant):
        s3.client.copy({"Bucket": s3.bucket, "Key": key}, bucket, key)
        s3.client.delete_object(Bucket=s3.bucket, Key=key)

    postgres.query("CREATE DATABASE restored")
    restore = [postgres_program("pg_restore"), "--no-owner", "-d", postgres.url("restored"), dump]
    subprocess.run(restore, check=True)
    moved = {
        "DATABASE_URL": postgres.url("restored"),
        "FILES_URL": f"s3://{bucket}",
        "BROKER_URL": stack.redis.url.replace("/0", "/1"),
    }
    with Stack(tmp_path, postgres, stack.redis, s3, stack.smtp, **moved) as restored:
        restored.start()
        site = Site(restored.address, live.site.token)
        assert site.send("GET", f"{path}output/").count(b"even") == 30_000
        assert site.run(work.pipeline, "in,n\n0,a\n")["content"] == b"in,n,out\n0,a,even\n"
