from django.urls import include, path

app_name = "api"
urlpatterns = [
    path("", include("enrichment.api.urls")),
    path("", include("rules.api.urls")),
    path("", include("ingestion.api.urls")),
    path("", include("lookupsite.files.api.urls")),
    path("", include("lookupsite.accounts.api.urls")),
]
