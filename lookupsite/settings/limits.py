"""How large things may be, and how long they are kept."""

from lookupsite.engine import limits
from lookupsite.settings.environment import number, size, text

MAX_LOOKUP_BYTES = size("MAX_LOOKUP_BYTES", "8GB")
MAX_TEMPLATE_BYTES = size("MAX_TEMPLATE_BYTES", "200MB")
MAX_TEMPLATE_TYPES = number("MAX_TEMPLATE_TYPES", 1000)
MAX_RUN_BYTES = size("MAX_RUN_BYTES", "100GB")
MAX_COLUMNS = number("MAX_COLUMNS", 2000)
MAX_CELL_BYTES = size("MAX_CELL_BYTES", "1MB")
MAX_RECORD_BYTES = size("MAX_RECORD_BYTES", "64MB")
MAX_WORKBOOK_BYTES = size("MAX_WORKBOOK_BYTES", "200MB")
MAX_EVENTS_BYTES = size("MAX_EVENTS_BYTES", "32MB")
MAX_JSON_DEPTH = number("MAX_JSON_DEPTH", 64)
MAX_RULES = number("MAX_RULES", 500)
MAX_FILTER_DEPTH = number("MAX_FILTER_DEPTH", 16)
ENCODINGS = text("ENCODINGS", ",".join(limits.ENCODINGS)).replace(",", " ").split()

TENANT_STORAGE_BYTES = size("TENANT_STORAGE_BYTES", "1TB")
TENANT_RUNS = number("TENANT_RUNS", 1000)
TENANT_REQUESTS_PER_MINUTE = number("TENANT_REQUESTS_PER_MINUTE", 300_000)

QUICK_INDEX_ROWS = number("QUICK_INDEX_ROWS", 2_000_000)
CHUNK_BYTES = size("CHUNK_BYTES", "128MB")
UPLOAD_PART_BYTES = size("UPLOAD_PART_BYTES", "16MB")
CACHE_BYTES = size("CACHE_BYTES", "32GB")

LINK_DAYS = number("LINK_DAYS", 7)
RESULT_DAYS = number("RESULT_DAYS", 30)
REMOVED_LOOKUP_DAYS = number("REMOVED_LOOKUP_DAYS", 30)
UPLOAD_DAYS = number("UPLOAD_DAYS", 1)
JOB_DAYS = number("JOB_DAYS", 7)
WATCH_SECONDS = number("WATCH_SECONDS", 60)

# How long other servers may take: to send a whole file, to accept events, and to say anything.
FETCH_SECONDS = number("FETCH_SECONDS", 300)
FORWARD_SECONDS = number("FORWARD_SECONDS", 10)
SILENCE_SECONDS = number("SILENCE_SECONDS", 20)
