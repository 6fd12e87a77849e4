"""Runs the ordinary suite on a throwaway PostgreSQL server. Arguments go to pytest."""

import os
import subprocess
import sys

from tests.stack.services import Postgres

if __name__ == "__main__":
    with Postgres() as postgres:
        env = os.environ | {"LOOKUPSITE_TEST_DATABASE_URL": postgres.url()}
        sys.exit(
            subprocess.call([sys.executable, "-m", "pytest", "-n", "2", *sys.argv[1:]], env=env)
        )
