from django.urls import include, path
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
from enrichment.services.exports import TABLE_FORMATS

router = SimpleRouter()
router.register("lookups", LookupViewSet, "lookup")
router.register("lookups/(?P<lookup_id>[^/.]+)/versions", VersionViewSet, "version")
router.register("lookups/(?P<lookup_id>[^/.]+)/links", LinkViewSet, "link")
router.register("reviews", ReviewViewSet, "review")
router.register("exports", ExportViewSet, "export")
router.register("tags", TagViewSet, "tag")

_of_a_lookup = [
    path("refresh/", RefreshView.as_view(), name="lookup-refresh"),
    path("refresh/check/", RefreshCheckView.as_view(), name="lookup-refresh-check"),
    *(path(f"table.{n}", TableView.as_view(extension=n), name=f"table-{n}") for n in TABLE_FORMATS),
]

urlpatterns = [path("lookups/<slug:id>/", include(_of_a_lookup)), *router.urls]
