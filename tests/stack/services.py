import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import redis
from aiosmtpd.controller import Controller

from tests.support.processes import Program, free_port, is_listening


def postgres_program(name):
    """Debian keeps the server's programs off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = debian[-1] if debian else shutil.which(name)
    assert found, f"{name} was not found. Install PostgreSQL's server."
    return found


class Postgres:
    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="lookupsite-postgres-", dir="/tmp"))
        self.options = {"cwd": self.folder}
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(self.folder, "nobody")
            self.options["user"] = "nobody"

    def __enter__(self):
        create = [
            postgres_program("initdb"),
            "-U",
            "tests",
            "-E",
            "UTF8",
            "--locale=C",
            "-N",
            "data",
        ]
        subprocess.run(create, check=True, capture_output=True, **self.options)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database="postgres"):
        return f"postgres://tests@127.0.0.1:{self.port}/{database}"

    def start(self):
        command = [postgres_program("postgres"), "-D", "data", "-F", "-k", "", "-h", "127.0.0.1"]
        self.program = Program([*command, "-p", self.port], self.folder / "log", **self.options)
        self.program.wait_until(self._answers)

    def stop(self):
        self.program.process.send_signal(signal.SIGQUIT)  # at once, cutting every connection
        self.program.process.wait()

    def query(self, sql, *params):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(sql, params)
            return cursor.fetchall() if cursor.description else None

    def _answers(self):
        try:
            return self.query("SELECT 1")
        except psycopg.OperationalError:
            return False


class Redis:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.program.kill()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        self.program = Program(command, self.folder / "redis.log", cwd=self.folder)
        self.program.wait_until(lambda: is_listening(self.port))


class Smtp:
    """Keeps each message as a file, as the embedded mail service does."""

    def __init__(self, folder):
        self.folder, self.refusals_left = folder, 0
        folder.mkdir(parents=True)
        self.controller = Controller(self, "127.0.0.1", free_port(), server_hostname="localhost")
        self.url = f"smtp://127.0.0.1:{self.controller.port}"

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *_):
        self.controller.stop()

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self.refusals_left:
            self.refusals_left -= 1
            return "451 Try again later"
        (draft := self.folder / "draft").write_bytes(envelope.content)
        draft.rename(self.folder / f"{time.time_ns()}.eml")
        return "250 OK"
