from django.urls import include, path

from rules.views import pipelines, rules, samples, settings, streams

app_name = "rules"

_of_a_pipeline = [
    path("", pipelines.detail, name="detail"),
    path("pause/", pipelines.pause, name="pause"),
    path("resume/", pipelines.resume, name="resume"),
    path("delete/", pipelines.delete, name="delete"),
    path("settings/", settings.edit_settings, name="settings"),
    path("yaml/", settings.edit_yaml, name="yaml"),
    path("export/", settings.export, name="export"),
    path("history/", pipelines.history, name="history"),
    path("revisions/<int:number>/", pipelines.revision, name="revision"),
    path("revisions/<int:number>/restore/", pipelines.restore, name="restore"),
    path("usage/", streams.usage, name="usage"),
    path("destination/", streams.destination, name="destination"),
    path("destination/edit/", streams.edit_destination, name="edit_destination"),
    path("try/", samples.try_event, name="try"),
    path("sample/", samples.give, name="sample"),
    path("sample/delete/", samples.delete, name="delete_sample"),
    path("rules/", pipelines.rule_list, name="rules"),
    path("rules/new/", rules.edit, name="new_rule"),
    path("rules/preview/", rules.preview, name="preview"),
    path("rules/<str:rule_id>/", rules.edit, name="edit_rule"),
]
urlpatterns = [
    path("pipelines/", pipelines.pipeline_list, name="list"),
    path("pipelines/new/", pipelines.create, name="create"),
    path("pipelines/import/", settings.import_document, name="import"),
    path("pipelines/<str:id>/", include(_of_a_pipeline)),
]
