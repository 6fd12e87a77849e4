from rest_framework.routers import SimpleRouter

from enrichment.api.views import ExportViewSet, LookupViewSet, TagViewSet, VersionViewSet

router = SimpleRouter()
router.register("lookups", LookupViewSet, "lookup")
router.register("lookups/(?P<lookup_id>[^/.]+)/versions", VersionViewSet, "version")
router.register("exports", ExportViewSet, "export")
router.register("tags", TagViewSet, "tag")

urlpatterns = router.urls
