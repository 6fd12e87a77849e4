"""What belongs to one machine: its data folder, its processes and its logs."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from lookupsite.settings.environment import choice, number, text

DATA_DIR = Path(text("DATA_DIR", "~/.local/share/lookupsite")).expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
CACHE_DIR = DATA_DIR / "cache"
ADDRESS_FILE = DATA_DIR / "address"  # where `serve` last listened, for the links that commands give

# On the same disk as the stored files, so that a finished file is moved and not copied.
SCRATCH_DIR = DATA_DIR / "scratch"
SCRATCH_DIR.mkdir(exist_ok=True)
tempfile.tempdir = str(SCRATCH_DIR)

# Work is spread over processes, so a library's own thread pool would only get in the way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = number("WORKERS", max(2, CORES))
SPARE_WORKERS = number("SPARE_WORKERS", 32)
WEB_PROCESSES = number("WEB_PROCESSES", min(CORES, 8))
WEB_THREADS = number("WEB_THREADS", 8)
LEASE_SECONDS = number("LEASE_SECONDS", 30)
METRICS_TOKEN = text("METRICS_TOKEN")


def _generated_key() -> str:
    path = DATA_DIR / "secret-key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w") as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.link(draft.name, path)  # of two first starts, one wins
    return path.read_text()


SECRET_KEY_IS_GIVEN = bool(text("SECRET_KEY"))
SECRET_KEY = text("SECRET_KEY") or _generated_key()

LOG_FORMAT = choice("LOG_FORMAT", "text", "json")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"()": "lookupsite.common.logs.TextFormatter"},
        "json": {"()": "lookupsite.common.logs.JsonFormatter"},
    },
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": LOG_FORMAT,
        }
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "django.security.DisallowedHost": {"level": "CRITICAL"},  # the answer names the fix
        "lookupsite": {"level": choice("LOG_LEVEL", "warning", "error", "info", "debug").upper()},
    },
}
