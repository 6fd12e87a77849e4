"""pandas is installed everywhere, and takes long to import. Only the Python API pays for it."""

import subprocess
import sys

from tests.support.server import ROOT

SCRIPT = """
import sys, django
django.setup()
import lookupsite.urls
from lookupsite import engine
from tests.support.engine import events, lookup, plan_of, run, source_of

table = engine.from_file(source_of("k,v\\na,1.5\\n"), engine.ImportSpec(key=["k"])).table
plan = plan_of(lookup(), t=table)
assert events(plan, {"in": "a"})["out"] == 1.5
for format in ("csv", "jsonl", "parquet"):
    assert run(plan, run(plan, "in\\na\\n", format=format).content).summary.rows_out == 1
print("pandas" in sys.modules)
"""


def test_starting_importing_events_and_runs_load_no_pandas():
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr
