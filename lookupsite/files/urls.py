from django.urls import path

from lookupsite.files import views
from lookupsite.files.api.views import PageUploadViewSet as Uploads

app_name = "files"
urlpatterns = [
    path("downloads/", views.downloads, name="downloads"),
    path("downloads/<id>/", views.download, name="download"),
    path("downloads/<id>/link/", views.link, name="link"),
    path("uploads/", Uploads.as_view({"post": "create"}), name="uploads"),
    path("uploads/<pk>/", Uploads.as_view({"get": "retrieve"}), name="upload"),
    path("uploads/<pk>/finish/", Uploads.as_view({"post": "finish"}), name="finish_upload"),
]
