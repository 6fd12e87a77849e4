from django.urls import path

from ingestion.pages import listing, mending, panels, run, starting, weighing

app_name = "ingestion"
urlpatterns = [
    path("runs/", listing.runs, name="list"),
    path("runs/new/", starting.create, name="create"),
    path("runs/new/preview/", starting.preview, name="preview"),
    path("runs/new/adapt/", starting.adapt, name="adapt"),
    path("runs/<slug:id>/", run.detail, name="detail"),
    path("runs/<slug:id>/rows/", run.rows, name="rows"),
    path("runs/<slug:id>/rows/<slug:row>/", run.explain, name="explain"),
    path("runs/<slug:id>/rejects/", run.rejects, name="rejects"),
    path("runs/<slug:id>/original/", run.original, name="original"),
    path("runs/<slug:id>/rerun/", run.rerun, name="rerun"),
    path("runs/<slug:id>/cancel/", run.cancel, name="cancel"),
    path("runs/<slug:id>/retry/", run.retry, name="retry"),
    path("runs/<slug:id>/delete/", run.delete, name="delete"),
    path("runs/<slug:id>/unmatched/", mending.unmatched, name="unmatched"),
    path("runs/<slug:id>/unmatched/csv/", mending.worksheet, name="worksheet"),
    path("runs/<slug:id>/unmatched/merge/", mending.merge, name="merge"),
    path("runs/<slug:id>/weigh/", weighing.weigh, name="weigh"),
    path("runs/<slug:id>/ambiguous/", mending.ambiguous, name="ambiguous"),
    path("fixes/<slug:id>/", mending.fix, name="fix"),
    path("impact/<slug:id>/", panels.impact, name="impact"),
    path("pipelines/<slug:id>/runs/", listing.pipeline_runs, name="pipeline_runs"),
    path("pipelines/<slug:id>/watches/", panels.watches, name="watches"),
    path("pipelines/<slug:id>/watches/new/", panels.new_watch, name="new_watch"),
    path("watches/<slug:id>/check/", panels.check_watch, name="check_watch"),
    path("watches/<slug:id>/stop/", panels.stop_watch, name="stop_watch"),
]
