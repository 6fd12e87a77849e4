from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from lookupsite.jobs.models import Job, JobStatus
from lookupsite.jobs.queue import retry
from lookupsite.tenants.admin_site import ReadOnlyAdmin


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    actions = ["retry_failed"]
    exclude = ["args"]  # a mail's can hold a link that signs somebody in
    list_display = ["id", "kind", "subject", "tenant", "status", "claims", "created_at", "error"]
    list_filter = ["status", "kind", "tenant"]
    list_select_related = ["tenant"]
    search_fields = ["=id", "subject"]

    @admin.action(description="Retry the selected failed jobs")
    def retry_failed(self, request: HttpRequest, queryset: QuerySet[Job]) -> None:
        subjects = set(queryset.filter(status=JobStatus.FAILED).values_list("subject", flat=True))
        self.message_user(request, f"Jobs queued again: {sum(map(retry, subjects))}.")
