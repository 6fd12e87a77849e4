from django.contrib import admin

from lookupsite.files.models import Download, StoredFile
from lookupsite.tenants.admin_site import ReadOnlyAdmin, size_in_words


@admin.register(StoredFile)
class StoredFileAdmin(ReadOnlyAdmin):
    list_display = ["name", "tenant", size_in_words, "finished", "created_at"]
    search_fields = ["name"]


@admin.register(Download)
class DownloadAdmin(ReadOnlyAdmin):
    list_display = ["name", "tenant", size_in_words, "available", "created_at"]
    search_fields = ["name"]
