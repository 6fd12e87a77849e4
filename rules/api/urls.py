from django.urls import include, path
from rest_framework.routers import SimpleRouter

from rules.api import events
from rules.api.views import PipelineViewSet, RevisionViewSet

router = SimpleRouter(use_regex_path=False)
router.register("pipelines", PipelineViewSet, "pipeline")
history = SimpleRouter()
history.register("pipelines/(?P<pipeline_id>[^/.]+)/revisions", RevisionViewSet, "revision")

_of_a_pipeline = [
    path("enrich/", events.EnrichView.as_view(), name="pipeline-enrich"),
    path("explain/", events.ExplainView.as_view(), name="pipeline-explain"),
    path("ingest/", events.IngestView.as_view(), name="pipeline-ingest"),
    path("destination/", events.DestinationView.as_view(), name="pipeline-destination"),
    path("destination/test/", events.SendTestView.as_view(), name="pipeline-destination-test"),
]

urlpatterns = [path("pipelines/<str:id>/", include(_of_a_pipeline)), *router.urls, *history.urls]
