from django.urls import path
from rest_framework.routers import SimpleRouter

from ingestion.api.totals import TotalsFileView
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
        f"runs/<slug:id>/totals.{name}",
        TotalsFileView.as_view(extension=name),
        name=f"run-totals-{name}",
    )
    for name in ("csv", "xlsx")
]

urlpatterns = [*totals, *router.urls]
