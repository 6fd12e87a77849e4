"""The site's limits, in the form that the file readers take."""

from django.conf import settings

from lookupsite.engine.limits import Limits


def lookup_limits() -> Limits:
    return _limits(settings.MAX_LOOKUP_BYTES)


def run_limits() -> Limits:
    return _limits(settings.MAX_RUN_BYTES)


def _limits(file_bytes: int) -> Limits:
    return Limits(
        file_bytes=file_bytes,
        columns=settings.MAX_COLUMNS,
        cell_bytes=settings.MAX_CELL_BYTES,
        record_bytes=settings.MAX_RECORD_BYTES,
        workbook_bytes=settings.MAX_WORKBOOK_BYTES,
        json_depth=settings.MAX_JSON_DEPTH,
        encodings=tuple(settings.ENCODINGS),
    )
