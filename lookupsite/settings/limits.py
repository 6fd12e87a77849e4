"""How large things may be, and how long they are kept."""

from lookupsite.settings.environment import env, size

MAX_LOOKUP_BYTES = size("MAX_LOOKUP_BYTES", "8GB")
MAX_TEMPLATE_BYTES = size("MAX_TEMPLATE_BYTES", "200MB")
MAX_TEMPLATE_TYPES: int = env.int("MAX_TEMPLATE_TYPES", 1000)
MAX_RUN_BYTES = size("MAX_RUN_BYTES", "100GB")
MAX_COLUMNS: int = env.int("MAX_COLUMNS", 2000)
MAX_CELL_BYTES = size("MAX_CELL_BYTES", "1MB")
MAX_RECORD_BYTES = size("MAX_RECORD_BYTES", "64MB")
MAX_WORKBOOK_BYTES = size("MAX_WORKBOOK_BYTES", "200MB")
MAX_EVENTS_BYTES = size("MAX_EVENTS_BYTES", "32MB")
MAX_JSON_DEPTH: int = env.int("MAX_JSON_DEPTH", 64)
MAX_RULES: int = env.int("MAX_RULES", 500)
MAX_FILTER_DEPTH: int = env.int("MAX_FILTER_DEPTH", 16)
ENCODINGS: list[str] = env.list(
    "ENCODINGS", default=["utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
)

QUICK_INDEX_ROWS: int = env.int("QUICK_INDEX_ROWS", 2_000_000)
CHUNK_BYTES = size("CHUNK_BYTES", "128MB")
UPLOAD_PART_BYTES = size("UPLOAD_PART_BYTES", "16MB")
CACHE_BYTES = size("CACHE_BYTES", "32GB")

LINK_DAYS: int = env.int("LINK_DAYS", 7)
RESULT_DAYS: int = env.int("RESULT_DAYS", 30)
REMOVED_LOOKUP_DAYS: int = env.int("REMOVED_LOOKUP_DAYS", 30)
UPLOAD_DAYS: int = env.int("UPLOAD_DAYS", 1)
JOB_DAYS: int = env.int("JOB_DAYS", 7)
WATCH_SECONDS: int = env.int("WATCH_SECONDS", 60)
