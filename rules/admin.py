"""Operators edit a pipeline as YAML, with the checks that its own members get."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest

from lookupsite.errors import Refusal
from lookupsite.tenants.admin import ReadOnlyAdmin, TenantAdmin
from lookupsite.tenants.scope import acting
from rules.actions.deleting import delete_pipeline
from rules.actions.saving import save_pipeline
from rules.checking import check, read_document
from rules.documents import load_text
from rules.exporting import dump_yaml
from rules.models import Pipeline, Rule


class PipelineForm(forms.ModelForm[Pipeline]):
    document = forms.CharField(strip=False, widget=forms.Textarea({"rows": 30, "cols": 100}))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["document"] = dump_yaml(self.instance.document)

    def clean_document(self) -> Any:
        try:
            with acting(self.instance.tenant):
                document = read_document(load_text(self.cleaned_data["document"]))
                return check(document, self.instance).snapshot.document
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None


@admin.register(Pipeline)
class PipelineAdmin(TenantAdmin):
    form = PipelineForm
    fields = ["tenant", "paused_reason", "indexes", "preparing_error", "document"]
    readonly_fields = ["tenant", "paused_reason", "indexes", "preparing_error"]
    list_display = ["name", "tenant", "paused_reason", "indexes", "updated_at"]
    search_fields = ["name"]

    def indexes(self, pipeline: Pipeline) -> str:
        if pipeline.preparing_error:
            return "failed"
        return "being built" if pipeline.preparing else "ready"

    def save_model(self, request: Any, obj: Pipeline, form: Any, change: bool) -> None:
        try:
            with acting(obj.tenant, request.user):
                save_pipeline(form.cleaned_data["document"], obj, change="in the admin")
        except Refusal as refusal:
            messages.set_level(request, messages.ERROR)  # or "changed successfully" would follow
            messages.error(request, f"Not saved. {refusal.message}")

    def delete_model(self, request: Any, obj: Pipeline) -> None:
        with acting(obj.tenant, request.user):
            delete_pipeline(obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """A rule cannot be deleted here by itself, but it goes with its pipeline."""
        deleted, counts, _, protected = super().get_deleted_objects(objs, request)
        return deleted, counts, set(), protected


@admin.register(Rule)
class RuleAdmin(ReadOnlyAdmin):
    list_display = ["name", "pipeline", "tenant", "type", "enabled", "lookup", "pinned_version"]
    list_select_related = ["pipeline", "tenant", "lookup"]
    search_fields = ["name", "pipeline__name", "lookup__name"]
