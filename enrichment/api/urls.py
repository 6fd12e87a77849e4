from rest_framework.routers import SimpleRouter

from enrichment.api.exports import ExportViewSet
from enrichment.api.lookups import LookupViewSet, TagViewSet
from enrichment.api.versions import VersionViewSet

router = SimpleRouter()
router.register("lookups", LookupViewSet, "lookup")
router.register("lookups/(?P<lookup_id>[^/.]+)/versions", VersionViewSet, "version")
router.register("exports", ExportViewSet, "export")
router.register("tags", TagViewSet, "tag")

urlpatterns = router.urls
