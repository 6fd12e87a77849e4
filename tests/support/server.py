"""A real site, started with `lookupsite serve`."""

import email.policy
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import urllib3

from tests.support.processes import Program, free_port, is_listening
from tests.support.site import Site

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, str(ROOT / "manage.py")]
_tenants = itertools.count(1)


class Server:
    def __init__(self, folder, **settings):
        """`settings` are named without their LOOKUPSITE_ prefix."""
        self.folder, self.port = folder, free_port()
        self.address = f"http://127.0.0.1:{self.port}"
        self.mail_folder = folder / "data" / "mail"
        usual = {"DATA_DIR": folder / "data", "DATABASE_URL": "", "WORKERS": 2, "WEB_PROCESSES": 2}
        settings = usual | settings
        self.env = os.environ | {f"LOOKUPSITE_{name}": str(v) for name, v in settings.items()}
        self.env["DJANGO_SETTINGS_MODULE"] = "lookupsite.settings"
        del self.env["DJANGO_ALLOW_ASYNC_UNSAFE"]
        self.program = self.registrar = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        if self.registrar:
            self.registrar.communicate()

    def start(self, *options):
        command = [*COMMAND, "serve", "--port", self.port, *options]
        self.program = Program(command, self.folder / "serve.log", env=self.env)
        self.program.wait_until(self.is_ready)

    def is_ready(self):
        if not is_listening(self.port):
            return False
        try:
            return urllib3.request("GET", f"{self.address}/healthz", retries=False).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def kill(self):
        if self.program:
            self.program.kill()

    def command(self, *words, **options):
        """Run `lookupsite` on this site's data."""
        command = [*COMMAND, *map(str, words)]
        return subprocess.run(
            command, capture_output=True, text=True, **{"env": self.env} | options
        )

    def new_tenant(self):
        return self.new_member(f"Team {next(_tenants):06}", "admin")

    def new_member(self, tenant, role):
        self.registrar = self.registrar or subprocess.Popen(
            [sys.executable, "-m", "tests.support.registrar"],
            cwd=ROOT,
            env=self.env | {"LOOKUPSITE_URL": self.address},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        print(json.dumps([tenant, role]), file=self.registrar.stdin, flush=True)
        return LiveTenant(self, **json.loads(self.registrar.stdout.readline()))


class LiveTenant:
    def __init__(self, server, slug, email, token, sign_in_link):
        self.server, self.slug, self.email, self.sign_in_link = server, slug, email, sign_in_link
        self.site = Site(server.address, token)

    def url(self, path=""):
        return f"{self.server.address}/t/{self.slug}/{path}"

    def mail(self, to=None):
        """What has been sent so far to the tenant's admin, or to another address."""
        files = sorted(self.server.mail_folder.glob("*.eml"))
        sent = [
            email.message_from_bytes(f.read_bytes(), policy=email.policy.default) for f in files
        ]
        return [message for message in sent if message["To"] == (to or self.email)]
