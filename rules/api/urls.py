from django.urls import path
from rest_framework.routers import SimpleRouter

from rules.api.revisions import RevisionViewSet
from rules.api.views import EnrichView, ExplainView, PipelineViewSet

router = SimpleRouter(use_regex_path=False)
router.register("pipelines", PipelineViewSet, "pipeline")
history = SimpleRouter()
history.register("pipelines/(?P<pipeline_id>[^/.]+)/revisions", RevisionViewSet, "revision")

urlpatterns = [
    path("pipelines/<str:id>/enrich/", EnrichView.as_view(), name="pipeline-enrich"),
    path("pipelines/<str:id>/explain/", ExplainView.as_view(), name="pipeline-explain"),
    *router.urls,
    *history.urls,
]
