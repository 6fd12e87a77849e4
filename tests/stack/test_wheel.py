import re
import subprocess
import sys

import urllib3

from tests.support.processes import Program, eventually
from tests.support.server import ROOT, Server
from tests.support.site import Site


def test_an_installed_wheel_serves_the_demo_outside_the_checkout(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *offline, "--wheel-dir", tmp_path, ROOT], check=True)
    installed = tmp_path / "installed"
    wheel = next(tmp_path.glob("*.whl"))
    subprocess.run([*pip, "install", *offline, "--target", installed, wheel], check=True)

    with Server(tmp_path) as server:
        command = [installed / "bin/lookupsite", "serve", "--demo", "--port", server.port]
        env = server.env | {"PYTHONPATH": str(installed)}
        server.program = Program(command, tmp_path / "serve.log", env=env, cwd=tmp_path)
        server.program.wait_until(server.is_ready)
        assert list(installed.glob("lookupsite/engine/**/*.nbi")), "The checkout was run instead."

        site = Site(server.address, server.command("create_token", "demo").stdout.strip())
        run = eventually(lambda: site.get("runs/")["results"])[0]
        assert site.finish(run)["rows_out"] > 0
        for page in ("sign-in/", "api/docs/"):
            html = urllib3.request("GET", f"{server.address}/{page}").data.decode()
            assets = re.findall(r'(?:src|<link [^>]*href)="([^"]+)"', html)
            assert all(asset.startswith("/static/") for asset in assets)
            assert {urllib3.request("GET", server.address + a).status for a in assets} == {200}
