"""The one shape of an API error: `error` for people, `code` for programs, and any details."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core import exceptions as django
from django.db import DataError
from django.http import Http404
from rest_framework import exceptions
from rest_framework.response import Response

from lookupsite.common.database import AWAY, FULL, UNSTORABLE, is_away, is_full
from lookupsite.engine.names import quoted
from lookupsite.errors import Conflict, Forbidden, Missing, Outage, Refusal, Rejected, TryLater

NOT_FOUND = "There is nothing at this address. Check the id, and that the token is this tenant's."
_RETRY_SECONDS = 5


def error_response(error: Exception, context: dict[str, Any]) -> Response | None:
    match error:
        case Missing():
            return _answer(404, error.message, "not_found")
        case Forbidden():
            return _answer(403, error.message, error.code, error.details)
        case TryLater():
            response = _answer(503, error.message, error.code)
            response["Retry-After"] = str(error.details.get("seconds", _RETRY_SECONDS))
            return response
        case Rejected():
            return _answer(502, error.message, error.code, error.details)
        case Refusal():
            status = 409 if isinstance(error, Conflict) else 400
            return _answer(status, error.message, error.code, error.details)
        case exceptions.ValidationError():
            return _invalid(error.detail)
        case Http404():
            return _answer(404, NOT_FOUND, "not_found")
        case exceptions.APIException():
            response = _answer(error.status_code, str(error.detail), error.default_code)
            if response.status_code == 401:
                response["WWW-Authenticate"] = "Bearer"
            return response
        case django.TooManyFilesSent():
            most = settings.DATA_UPLOAD_MAX_NUMBER_FILES
            problem = f"The request is over the limit of {most} files."
            return _answer(400, f"{problem} Send them in an archive, or as uploads.", "limit")
        case django.RequestDataTooBig() | django.TooManyFieldsSent():
            return _answer(400, "The request is over the size limit. Send less at once.", "limit")
        case RecursionError():
            return _answer(400, "The request is nested too deeply. Flatten it.", "limit")
        case DataError() | UnicodeEncodeError():
            return _answer(400, UNSTORABLE)
    if is_full(error):
        return _answer(507, FULL, "disk_full")
    if isinstance(error, Outage) or is_away(error):
        return _answer(503, AWAY, "unavailable")
    return None


def _answer(status: int, message: str, code: str = "invalid", details: Any = None) -> Response:
    message = message.encode(errors="replace").decode()  # it may quote half a surrogate pair
    return Response({**(details or {}), "error": message, "code": code}, status)


def _invalid(detail: Any) -> Response:
    fields: dict[str, list[str]] = {}
    sentences = []
    for path, problem in _problems(detail, ()):
        message = str(problem).encode(errors="replace").decode()
        if getattr(problem, "code", "") == "invalid_choice":
            message += _choices(detail, path)
        name = ".".join(path)
        sentences.append(f"{name}: {message}" if name else message)
        if name:
            fields.setdefault(name, []).append(message)
    return _answer(400, " ".join(sentences), details={"fields": fields})


def _problems(detail: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from _problems(inner, path if key == "non_field_errors" else (*path, str(key)))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _problems(inner, path if isinstance(inner, str) else (*path, str(index)))
    else:
        yield path, detail


def _choices(detail: Any, path: tuple[str, ...]) -> str:
    """DRF says that a choice is wrong, and not which there are."""
    serializer = getattr(detail, "serializer", None)
    field = serializer.fields.get(path[0]) if serializer else None
    choices = getattr(getattr(field, "child", field), "choices", None)
    return f" Choose from {', '.join(quoted(str(each)) for each in choices)}." if choices else ""
