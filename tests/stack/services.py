import os
import shutil
import signal
import ssl
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import redis
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.processes import Program, free_port, is_listening

PASSWORD = "Bk/3+x#="  # Amazon SES gives out such ones


class Certificates:
    """A private authority, and its certificate for a server at 127.0.0.1."""

    def __init__(self, folder):
        self.authority, self.server = folder / "authority.pem", folder / "server.pem"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.server)

    def context(self):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(self.server)
        return context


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


class PgBouncer:
    """In transaction mode, with no setting made for the site's sake."""

    def __init__(self, postgres):
        self.postgres, self.port = postgres, free_port()
        self.url = f"postgres://tests@127.0.0.1:{self.port}/postgres"

    def __enter__(self):
        program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        assert program, "pgbouncer was not found. Install PgBouncer."
        (self.postgres.folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self.postgres.port} user=tests\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n"
        )
        log = self.postgres.folder / "pgbouncer.log"
        self.program = Program([program, "pgbouncer.ini"], log, **self.postgres.options)
        self.program.wait_until(lambda: is_listening(self.port))
        return self

    def __exit__(self, *_):
        self.program.kill()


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
        command = ["redis-server", "--bind", "127.0.0.1", "--save", "", *self.options()]
        self.program = Program(command, self.folder / "redis.log", cwd=self.folder)
        self.program.wait_until(lambda: is_listening(self.port))

    def options(self):
        return ["--port", self.port]


class SecuredRedis(Redis):
    def __init__(self, folder, certificates):
        super().__init__(folder)
        self.url, self.pem = f"rediss://:{PASSWORD}@127.0.0.1:{self.port}/0", certificates.server

    def options(self):
        ports = ["--port", 0, "--tls-port", self.port]
        files = ["--tls-cert-file", self.pem, "--tls-key-file", self.pem]
        return [*ports, *files, "--tls-auth-clients", "no", "--requirepass", PASSWORD]


class Smtp:
    """Wants TLS and a password. Keeps each message as a file, as the embedded service does."""

    def __init__(self, folder, certificates, scheme="smtp+tls"):
        self.folder, self.refusals_left = folder, 0
        folder.mkdir(parents=True)
        self.authority, options = certificates.authority, {"authenticator": self.authenticate}
        if scheme == "smtp+tls":
            options |= {"tls_context": certificates.context(), "require_starttls": True}
        else:  # aiosmtpd does not count this as TLS
            options |= {"ssl_context": certificates.context(), "auth_require_tls": False}
        port = free_port()
        self.controller = Controller(
            self, "127.0.0.1", port, server_hostname="localhost", ready_timeout=60, **options
        )
        self.url = f"{scheme}://site:{PASSWORD}@127.0.0.1:{port}"

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *_):
        self.controller.stop()

    def authenticate(self, server, session, envelope, mechanism, given):
        return AuthResult(success=given == (b"site", PASSWORD.encode()), handled=False)

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if not session.authenticated:
            return "530 Authentication required"
        if self.refusals_left:
            self.refusals_left -= 1
            return "451 Try again later"
        (draft := self.folder / "draft").write_bytes(envelope.content)
        draft.rename(self.folder / f"{time.time_ns()}.eml")
        return "250 OK"
