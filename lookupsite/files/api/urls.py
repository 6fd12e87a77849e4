from rest_framework.routers import SimpleRouter

from lookupsite.files.api import views

router = SimpleRouter()
router.register("uploads", views.UploadViewSet, "upload")
router.register("downloads", views.DownloadViewSet, "download")
router.register("buckets", views.BucketViewSet, "bucket")
router.register("grants", views.GrantViewSet, "grant")
urlpatterns = router.urls
