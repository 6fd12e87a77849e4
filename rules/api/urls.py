from django.urls import path
from rest_framework.routers import SimpleRouter

from rules.api import events
from rules.api.revisions import RevisionViewSet
from rules.api.views import PipelineViewSet

router = SimpleRouter(use_regex_path=False)
router.register("pipelines", PipelineViewSet, "pipeline")
history = SimpleRouter()
history.register("pipelines/(?P<pipeline_id>[^/.]+)/revisions", RevisionViewSet, "revision")

urlpatterns = [
    path("pipelines/<str:id>/enrich/", events.EnrichView.as_view(), name="pipeline-enrich"),
    path("pipelines/<str:id>/explain/", events.ExplainView.as_view(), name="pipeline-explain"),
    path("pipelines/<str:id>/ingest/", events.IngestView.as_view(), name="pipeline-ingest"),
    path(
        "pipelines/<str:id>/destination/",
        events.DestinationView.as_view(),
        name="pipeline-destination",
    ),
    path(
        "pipelines/<str:id>/destination/test/",
        events.DestinationTestView.as_view(),
        name="pipeline-destination-test",
    ),
    *router.urls,
    *history.urls,
]
