import fnmatch
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookupsite.engine.formats import growth
from tests.support.costly import CASES
from tests.support.engine import events, lookup, plan_of, run, seeded, table_of
from tests.support.server import ROOT

DONE = {
    "parquet value": 10_000,
    "parquet shared starts": 10_000,
    "workbook last row": 2,
    "workbook nearly too large": 8999,
    "workbook formats": 1,
    "key_in_input": 1,
    "key_in_input long": 1,
    "key_contains_input": 1000,
    "key_contains_input long": 2,
    "wildcard end": 1,
    "huge cell nearly too often": 63,
    "huge cell to csv": 900,
    "huge cell to jsonl": 900,
    "lists nearly too long": 9,
    "most events": 500_000,
    "many keys": 1,
    "short records": 12_002_000,
    "short rows": 12_002_000,
}


@pytest.mark.parametrize("name", CASES)
def test_a_costly_input_is_done_or_refused_within_a_gigabyte(name):
    command = [sys.executable, "-m", "tests.support.costly", name]
    tried = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert tried.returncode == 0, tried.stderr
    megabytes, result = json.loads(tried.stdout)
    assert result.startswith(f"{DONE[name]} records" if name in DONE else "limit: ")
    assert megabytes < 1000


@seeded(200)
@given(st.text("aé€*?", min_size=1, max_size=5), st.lists(st.text("aé€", min_size=1, max_size=4)))
def test_a_wildcard_fits_from_either_end(pattern, inputs):
    plan = plan_of(lookup("wildcard"), t=table_of([("k", "v"), (pattern, "x")]))
    answers = events(plan, [{"in": each} for each in inputs])
    assert [bool(each.get("out")) for each in answers] == [
        fnmatch.fnmatchcase(each, pattern) for each in inputs
    ]


@pytest.mark.parametrize("format", ["csv", "jsonl", None])
def test_a_block_written_in_slices_is_the_same(monkeypatch, format):
    plan, file = plan_of(lookup(), t="k,v\na,a long value\n"), json.dumps([{"in": "a"}, {}] * 9)
    whole = run(plan, file, format=format).content
    monkeypatch.setattr(growth, "SLICE_BYTES", 30)
    assert run(plan, file, format=format).content == whole
