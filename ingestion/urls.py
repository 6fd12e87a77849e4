from django.urls import path

from ingestion.views import panels, runs, totals, unmatched, uploads

app_name = "ingestion"
urlpatterns = [
    path("runs/", runs.run_list, name="list"),
    path("runs/new/", uploads.create, name="create"),
    path("runs/new/preview/", uploads.preview, name="preview"),
    path("runs/new/adapt/", uploads.adapt, name="adapt"),
    path("runs/<slug:id>/", runs.detail, name="detail"),
    path("runs/<slug:id>/rows/", runs.rows, name="rows"),
    path("runs/<slug:id>/rows/<slug:row>/", runs.explain, name="explain"),
    path("runs/<slug:id>/totals/", totals.totals, name="totals"),
    path("runs/<slug:id>/totals.csv", totals.download, {"extension": "csv"}, name="totals_csv"),
    path("runs/<slug:id>/totals.xlsx", totals.download, {"extension": "xlsx"}, name="totals_xlsx"),
    path("runs/<slug:id>/rejects/", runs.rejects, name="rejects"),
    path("runs/<slug:id>/parts/", runs.parts, name="parts"),
    path("runs/<slug:id>/keep/", runs.keep, name="keep"),
    path("runs/<slug:id>/original/", runs.original, name="original"),
    path("runs/<slug:id>/rerun/", runs.rerun, name="rerun"),
    path("runs/<slug:id>/cancel/", runs.cancel, name="cancel"),
    path("runs/<slug:id>/retry/", runs.retry, name="retry"),
    path("runs/<slug:id>/delete/", runs.delete, name="delete"),
    path("runs/<slug:id>/unmatched/", unmatched.unmatched, name="unmatched"),
    path("runs/<slug:id>/unmatched/csv/", unmatched.worksheet, name="worksheet"),
    path("runs/<slug:id>/unmatched/merge/", unmatched.merge_worksheet, name="merge"),
    path("runs/<slug:id>/weigh/", unmatched.weigh, name="weigh"),
    path("runs/<slug:id>/ambiguous/", unmatched.ambiguous, name="ambiguous"),
    path("fixes/<slug:id>/", unmatched.fix, name="fix"),
    path("impact/<slug:id>/", panels.impact, name="impact"),
    path("pipelines/<slug:id>/runs/", runs.pipeline_runs, name="pipeline_runs"),
    path("pipelines/<slug:id>/watches/", panels.watches, name="watches"),
    path("pipelines/<slug:id>/watches/new/", panels.new_watch, name="new_watch"),
    path("watches/<slug:id>/", panels.watch, name="watch"),
    path("watches/<slug:id>/check/", panels.check_watch, name="check_watch"),
    path("watches/<slug:id>/stop/", panels.stop_watch, name="stop_watch"),
]
