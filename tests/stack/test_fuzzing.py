import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.furnishing import furnish


def test_schemathesis_finds_no_server_error(stack, live, tmp_path):
    """It is given real ids, so that it gets past 404 and into each route."""
    ids = furnish(live.site)
    lines = ["[parameters]"]
    known = {"lookup_id": "lookups", "number": "versions", "row": "rows", "fix_id": "fixes"}
    lines += [f"{name} = {json.dumps(ids[kind])}" for name, kind in known.items()]
    for kind in ("lookups", "exports", "pipelines", "runs", "uploads", "downloads"):
        lines += ["[[operations]]", f'include-path-regex = "^/api/v1/{kind}/[{{]id"']
        lines += [f'parameters = {{ id = "{ids[kind]}" }}']
    (tmp_path / "schemathesis.toml").write_text("\n".join(lines))
    env = os.environ | {  # the seed alone does not make it send the same requests each time
        "PYTHONHASHSEED": "0",
        "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("fuzzing_hooks.py")),
        "FUZZED_DATABASE": stack.postgres.url(),
    }

    def fuzz(*selection):
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{live.site.api}schema/"]
        command += ["--header", f"Authorization: Bearer {live.site.token}", *selection]
        command += ["--checks", "not_a_server_error", "--phases", "fuzzing"]
        command += ["--max-examples", "25", "--seed", "1", "--suppress-health-check", "all"]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        log = stack.machines["web"].output().splitlines()
        faults = {json.loads(line)["traceback"] for line in log if "Traceback" in line}
        assert done.returncode == 0, "\n".join(map(str, [done.stdout, done.stderr, *faults]))
        assert "Tested:" in done.stdout

    fuzz("--exclude-method", "DELETE")
    fuzz("--include-method", "DELETE")  # last, since it removes what the rest needs
    stack.settle()
    assert (
        stack.postgres.query(
            "SELECT kind, error FROM jobs_job JOIN tenants_tenant ON tenant_id = tenants_tenant.id "
            "WHERE slug = %s AND crashes > 0",
            live.slug,
        )
        == []
    )
