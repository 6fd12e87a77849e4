from django.urls import include, path

from rules.pages import creating, detail, listing, rule_form, sampling, settings, trying, yaml

app_name = "rules"

_of_a_pipeline = [
    path("", detail.detail, name="detail"),
    path("pause/", detail.pause, name="pause"),
    path("resume/", detail.resume, name="resume"),
    path("delete/", detail.delete, name="delete"),
    path("settings/", settings.edit, name="settings"),
    path("yaml/", yaml.edit, name="yaml"),
    path("export/", yaml.export, name="export"),
    path("try/", trying.try_event, name="try"),
    path("sample/", sampling.give, name="sample"),
    path("sample/delete/", sampling.delete, name="delete_sample"),
    path("rules/", detail.rules, name="rules"),
    path("rules/new/", rule_form.edit, name="new_rule"),
    path("rules/preview/", rule_form.preview, name="preview"),
    path("rules/<str:rule_id>/", rule_form.edit, name="edit_rule"),
]
urlpatterns = [
    path("pipelines/", listing.pipelines, name="list"),
    path("pipelines/new/", creating.create, name="create"),
    path("pipelines/import/", yaml.import_document, name="import"),
    path("pipelines/<str:id>/", include(_of_a_pipeline)),
]
