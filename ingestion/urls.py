from django.urls import path

from ingestion.pages import listing

app_name = "ingestion"
urlpatterns = [
    path("runs/", listing.runs, name="list"),
    path("runs/new/", listing.runs, name="create"),
    path("runs/<slug:id>/", listing.runs, name="detail"),
    path("pipelines/<slug:id>/runs/", listing.pipeline_runs, name="pipeline_runs"),
]
