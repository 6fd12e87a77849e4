"""Runs in the admin. Their rows cannot be edited, and change only through the usual actions."""

from django.contrib import admin

from ingestion.models import Run, Watch
from ingestion.services.runs import cancel_run, rerun, retry_run
from ingestion.services.watches import remove_watch
from lookupsite.tenants.admin_site import ReadOnlyAdmin, bulk_action


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    list_display = ["file_name", "tenant", "pipeline_name", "status", "rows_in", "created_at"]
    list_filter = ["status", "tenant"]
    list_select_related = ["tenant"]
    search_fields = ["id", "file_name", "pipeline_name"]
    exclude = ["folded_name", "saved"]
    actions = [
        bulk_action(cancel_run, "cancel_run", "Cancel"),
        bulk_action(retry_run, "retry_run", "Retry"),
        bulk_action(rerun, "rerun", "Run again on today's rules"),
    ]


@admin.register(Watch)
class WatchAdmin(ReadOnlyAdmin):
    list_display = ["source", "destination", "tenant", "pipeline", "checked_at", "error"]
    actions = [bulk_action(remove_watch, "remove_watch", "Stop watching")]
