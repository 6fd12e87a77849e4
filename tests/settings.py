"""The product's settings, in a throwaway data folder and whatever the shell has set."""

import atexit
import os
import shutil
import tempfile

_database = os.environ.get("LOOKUPSITE_TEST_DATABASE_URL", "")
for _name in [name for name in os.environ if name.startswith(("LOOKUPSITE_", "AWS_"))]:
    del os.environ[_name]

_folder = tempfile.mkdtemp(prefix="lookupsite-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
os.environ |= {
    "LOOKUPSITE_DATA_DIR": _folder,
    "LOOKUPSITE_DATABASE_URL": _database,
    "LOOKUPSITE_TEST_DATABASE_URL": _database,  # for pytest's other processes
    # boto3 must never look for real keys, or reach the real S3.
    "LOOKUPSITE_S3_ENDPOINT": "http://127.0.0.1:1",
    "AWS_ACCESS_KEY_ID": "tests",
    "AWS_SECRET_ACCESS_KEY": "tests",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DJANGO_ALLOW_ASYNC_UNSAFE": "true",  # Playwright keeps an event loop in the main thread
    "NO_PROXY": "127.0.0.1,localhost",
    "TMPDIR": _folder,
}

from lookupsite.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or each test client would scan the static files
