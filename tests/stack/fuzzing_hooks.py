"""Loaded by Schemathesis, which makes its later requests from the answers to earlier ones."""

import os
import time

import psycopg
import schemathesis

_database = psycopg.connect(os.environ["FUZZED_DATABASE"], autocommit=True)
_BUSY = "SELECT 1 FROM jobs_job WHERE status IN ('queued', 'running') AND outages = 0"


@schemathesis.hook
def before_call(context, case, kwargs):
    """No answer may depend on how far the workers have got."""
    give_up = time.monotonic() + 60
    while _database.execute(_BUSY).fetchone():
        assert time.monotonic() < give_up, "A job does not end."
        time.sleep(0.005)
