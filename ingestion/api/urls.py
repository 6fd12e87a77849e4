from django.urls import path
from rest_framework.routers import SimpleRouter

from ingestion.api.totals import RunTotalsViewSet
from ingestion.api.views import ImpactViewSet, MatchRateViewSet, RunViewSet, WatchViewSet

router = SimpleRouter()
router.register("runs", RunViewSet, "run")
router.register("watches", WatchViewSet, "watch")
router.register(r"pipelines/(?P<id>\w+)/match-rates", MatchRateViewSet, "match-rate")
router.register(
    r"lookups/(?P<lookup_id>\w+)/versions/(?P<number>[0-9]{1,9})/impact", ImpactViewSet, "impact"
)

totals = [
    path(
        f"runs/<slug:id>/totals{ending}",
        RunTotalsViewSet.as_view({**actions}),
        name=f"run-totals{name}",
    )
    for ending, name, actions in (
        ("/", "", {"get": "totals", "post": "add"}),
        (".csv", "-csv", {"get": "csv"}),
        (".xlsx", "-xlsx", {"get": "xlsx"}),
    )
]
urlpatterns = [*totals, *router.urls]
