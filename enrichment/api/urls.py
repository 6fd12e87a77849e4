from django.urls import path
from rest_framework.routers import SimpleRouter

from enrichment.api.refreshes import RefreshCheckView, RefreshView
from enrichment.api.sharing import LinkViewSet, TableView
from enrichment.api.views import (
    ExportViewSet,
    LookupViewSet,
    ReviewViewSet,
    TagViewSet,
    VersionViewSet,
)
from enrichment.services.downloads import TABLE_FORMATS

router = SimpleRouter()
router.register("lookups", LookupViewSet, "lookup")
router.register("lookups/(?P<lookup_id>[^/.]+)/versions", VersionViewSet, "version")
router.register("lookups/(?P<lookup_id>[^/.]+)/links", LinkViewSet, "link")
router.register("reviews", ReviewViewSet, "review")
router.register("exports", ExportViewSet, "export")
router.register("tags", TagViewSet, "tag")

tables = [
    path(f"lookups/<slug:id>/table.{name}", TableView.as_view(extension=name), name=f"table-{name}")
    for name in TABLE_FORMATS
]
refreshes = [
    path("lookups/<slug:id>/refresh/", RefreshView.as_view(), name="lookup-refresh"),
    path(
        "lookups/<slug:id>/refresh/check/", RefreshCheckView.as_view(), name="lookup-refresh-check"
    ),
]
urlpatterns = [*refreshes, *tables, *router.urls]
