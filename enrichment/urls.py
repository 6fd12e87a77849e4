from django.urls import URLPattern, URLResolver, include, path

from enrichment.pages import deciding, managing, overview, templates, uploading, versions

app_name = "enrichment"

_version = [
    path("", versions.version, name="version"),
    path("changes/", versions.changes, name="changes"),
    path("health/", versions.health, name="health"),
    path("progress/", versions.progress, name="progress"),
    path("activate/", deciding.activate, name="activate"),
    path("discard/", deciding.discard, name="discard"),
    path("retry/", deciding.retry, name="retry"),
    path("edits/", deciding.edits, name="edits"),
    path("original/", deciding.original, name="original"),
    path("export/", deciding.export, name="export"),
]
_lookup: list[URLPattern | URLResolver] = [
    path("", versions.detail, name="detail"),
    path("item/", overview.item, name="item"),
    path("tags/", overview.tags, name="tags"),
    path("edit/", managing.edit, name="edit"),
    path("remove/", managing.remove, name="remove"),
    path("restore/", managing.restore, name="restore"),
    path("refresh/", managing.refresh, name="refresh"),
    path("versions/new/", uploading.new_version, name="new_version"),
    path("versions/<int:number>/", include(_version)),
]
urlpatterns = [
    path("lookups/", overview.overview, name="overview"),
    path("lookups/new/", uploading.create, name="create"),
    path("lookups/removed/", overview.removed, name="removed"),
    path("lookups/template/", templates.upload, name="template"),
    path("lookups/template/dictionary/", templates.dictionary, name="dictionary"),
    path("lookups/template/file/", templates.empty_template, name="empty_template"),
    path("lookups/template/uploads/<slug:id>/", templates.outcome, name="template_outcome"),
    path("lookups/<slug:id>/", include(_lookup)),
    path("exports/<slug:id>/", deciding.export_progress, name="export_progress"),
]
