from django.urls import URLPattern, URLResolver, include, path

from enrichment.views import lookups, sharing, templates, uploads, versions

app_name = "enrichment"

_version = [
    path("", versions.version, name="version"),
    path("changes/", versions.changes, name="changes"),
    path("health/", versions.health, name="health"),
    path("progress/", versions.progress, name="progress"),
    path("activate/", versions.activate, name="activate"),
    path("discard/", versions.discard, name="discard"),
    path("retry/", versions.retry, name="retry"),
    path("edits/", versions.edits, name="edits"),
    path("original/", versions.original, name="original"),
    path("export/", versions.export, name="export"),
]
_lookup: list[URLPattern | URLResolver] = [
    path("", versions.detail, name="detail"),
    path("item/", lookups.item, name="item"),
    path("tags/", lookups.tags, name="tags"),
    path("edit/", lookups.edit, name="edit"),
    path("remove/", lookups.remove, name="remove"),
    path("restore/", lookups.restore, name="restore"),
    path("refresh/", lookups.refresh, name="refresh"),
    path("refresh/check/", lookups.check_refresh, name="check_refresh"),
    path("review/", lookups.switch_review, name="review"),
    path("elsewhere/", sharing.elsewhere, name="elsewhere"),
    path("links/<slug:link_id>/end/", sharing.end, name="end_link"),
    path("prune/", lookups.prune, name="prune"),
    path("versions/new/", uploads.new_version, name="new_version"),
    path("versions/<int:number>/", include(_version)),
]
urlpatterns = [
    path("lookups/", lookups.overview, name="overview"),
    path("lookups/new/", uploads.create, name="create"),
    path("lookups/new/typed/", uploads.typed, name="typed"),
    path("lookups/review/", lookups.reviews, name="reviews"),
    path("lookups/removed/", lookups.removed, name="removed"),
    path("lookups/template/", templates.upload, name="template"),
    path("lookups/template/dictionary/", templates.dictionary, name="dictionary"),
    path("lookups/template/file/", templates.empty_template, name="empty_template"),
    path("lookups/template/uploads/<slug:id>/", templates.outcome, name="template_outcome"),
    path("lookups/<slug:id>/", include(_lookup)),
    path("exports/<slug:id>/", versions.export_progress, name="export_progress"),
]
