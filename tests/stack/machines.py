"""The site as docker-compose.yml runs it: each part is a process with a disk of its own."""

import itertools
import os
import queue
import threading
from contextlib import ExitStack, contextmanager

from tests.stack.seaweedfs import SeaweedFS
from tests.stack.services import Certificates, Postgres, Redis, Smtp
from tests.support.processes import Program, eventually
from tests.support.s3 import S3Server
from tests.support.server import COMMAND, Server

MACHINES = {"web": "web", "worker-1": "workers", "worker-2": "workers", "scheduler": "scheduler"}


class Stack(Server):
    def __init__(self, folder, postgres, redis, s3, smtp, **settings):
        self.postgres, self.redis, self.s3, self.smtp = postgres, redis, s3, smtp
        shared = {
            "SECRET_KEY": os.urandom(32).hex(),
            "DATABASE_URL": postgres.url(),
            "BROKER_URL": redis.url,
            "FILES_URL": f"s3://{s3.bucket}",
            "S3_ENDPOINT": s3.url,
            "MAIL_URL": smtp.url,
            "LOG_FORMAT": "json",
            "LOG_LEVEL": "info",
            "WORKERS": 1,
        }
        super().__init__(folder, **shared | settings)
        self.env["LOOKUPSITE_URL"] = self.address
        self.env["SSL_CERT_FILE"] = str(smtp.authority)
        self.mail_folder, self.machines = smtp.folder, {}

    def start(self):
        """Start whichever machines are not running."""
        for name, part in MACHINES.items():
            if name not in self.machines or self.machines[name].process.poll() is not None:
                command = [*COMMAND, "serve", "--only", part, "--port", self.port]
                env = self.env | {"LOOKUPSITE_DATA_DIR": str(self.folder / name)}
                self.machines[name] = Program(command, self.folder / f"{name}.log", env=env)
        for machine in self.machines.values():
            machine.wait_until(lambda machine=machine: "Running the" in machine.output())
        self.machines["web"].wait_until(self.is_ready)

    def kill(self):
        for machine in self.machines.values():
            machine.kill()

    def busy_workers(self):
        query = "SELECT worker FROM jobs_job WHERE status = 'running' AND kind != 'periodic'"
        return [int(name.rpartition(":")[2]) for (name,) in self.postgres.query(query)]

    def machine_of(self, pid):
        return next(m for m in self.machines.values() if m.process.pid == os.getpgid(pid))

    def unfinished_jobs(self):
        query = (
            "SELECT 1 FROM jobs_job WHERE status IN ('queued', 'running') AND kind != 'periodic'"
        )
        return self.postgres.query(query)

    def grant_bucket(self, live):
        """A new bucket that the tenant may read and write."""
        bucket = self.s3.new_bucket()
        done = self.command("grant", live.slug, f"s3://{bucket}/", "--write")
        assert done.returncode == 0, done.stderr
        return bucket

    def stop_schedules(self, live):
        """Or their checks would turn up among the running jobs of later tests."""
        ours = "WHERE tenant_id = (SELECT id FROM tenants_tenant WHERE slug = %s)"
        for select, path in (
            ("SELECT id FROM ingestion_watch", "watches/{}/"),
            ("SELECT lookup_id FROM enrichment_refresh", "lookups/{}/refresh/"),
        ):
            for (id,) in self.postgres.query(f"{select} {ours}", live.slug):
                live.site.send("DELETE", path.format(id))

    def settle(self):
        eventually(lambda: not self.unfinished_jobs(), 90)

    @contextmanager
    def halfway(self, start, writes_before=0):
        """Start some work, and hold a worker in the middle of storing what it has made."""
        reached, answers, writes = threading.Event(), queue.Queue(), itertools.count()

        def release(status=None):
            answers.put(status)

        def hold(request):
            if is_worker_writing(request) and next(writes) == writes_before:
                reached.set()
                return answers.get()
            return None

        self.settle()
        self.s3.intercept = hold
        try:
            started = start()
            assert reached.wait(60)
            eventually(lambda: len(self.unfinished_jobs()) == 1)
            yield started, release
        finally:
            self.s3.intercept = None
            release()


def is_worker_writing(request):
    return request["REQUEST_METHOD"] == "PUT" and "/uploads/" not in request["PATH_INFO"]


@contextmanager
def running_stack(folder, **settings):
    with ExitStack() as exits:
        weed = os.environ.get("TEST_SEAWEEDFS")  # the command that runs it
        files = SeaweedFS(weed, folder / "seaweedfs") if weed else S3Server()
        services = (Postgres(), Redis(folder), files, Smtp(folder / "mail", Certificates(folder)))
        postgres, redis, s3, smtp = map(exits.enter_context, services)
        s3.bucket = "lookupsite"
        stack = exits.enter_context(Stack(folder, postgres, redis, s3, smtp, **settings))
        for command in ("migrate", "prepare_bucket"):
            assert (done := stack.command(command)).returncode == 0, done.stderr
        stack.start()
        yield stack
