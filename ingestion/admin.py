"""Runs in the admin. Their rows cannot be edited, and change only through the usual actions."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet

from ingestion.actions.ending import cancel_run, retry_run
from ingestion.actions.starting import rerun
from ingestion.actions.watching import remove_watch
from ingestion.models import Run, Watch
from lookupsite.errors import Refusal
from lookupsite.tenants.admin import ReadOnlyAdmin
from lookupsite.tenants.scope import acting


def _action(do: Callable[[Any], object], description: str) -> Callable[..., None]:
    def for_each(site: admin.ModelAdmin[Any], request: Any, chosen: QuerySet[Any]) -> None:
        for row in chosen:
            with acting(row.tenant, request.user):
                try:
                    do(row)
                except Refusal as refusal:
                    site.message_user(request, f"{row}: {refusal.message}", messages.ERROR)

    for_each.__name__ = do.__name__
    return admin.action(for_each, description=description)


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    list_display = ["file_name", "tenant", "pipeline_name", "status", "rows_in", "created_at"]
    list_filter = ["status", "tenant"]
    list_select_related = ["tenant"]
    search_fields = ["id", "file_name", "pipeline_name"]
    exclude = ["folded_name", "saved"]
    actions = [
        _action(cancel_run, "Cancel"),
        _action(retry_run, "Retry"),
        _action(rerun, "Run again on today's rules"),
    ]


@admin.register(Watch)
class WatchAdmin(ReadOnlyAdmin):
    list_display = ["source", "destination", "tenant", "pipeline", "checked_at", "error"]
    actions = [_action(remove_watch, "Stop watching")]
