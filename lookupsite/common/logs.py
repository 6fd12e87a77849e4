"""Log lines for people and for machines. Both carry whatever was passed as `extra`."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Any

LINK_PREFIX = "lkl_"  # of a read link's secret
# Django logs the path of a request that fails, and these paths let their holder in.
_SECRET = re.compile(
    rf"{LINK_PREFIX}\w+|(/(?:invitations|upload-parts|sign-in/\d+|password/reset/[\w-]+)/)[\w:.-]+"
)
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "request", "data"}


def _facts(record: logging.LogRecord) -> dict[str, Any]:
    return {name: value for name, value in vars(record).items() if name not in _STANDARD}


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _SECRET.sub(r"\1[hidden]", super().format(record))

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        facts = "".join(f" {name}={value!r}" for name, value in _facts(record).items())
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname} {record.message}{facts}"


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
        } | _facts(record)
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return _SECRET.sub(r"\1[hidden]", json.dumps(line, default=str))
