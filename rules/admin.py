"""Operators edit a pipeline as YAML, with the checks that its own members get."""

import json
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest

from lookupsite.common.conflicts import EditConflict, Values
from lookupsite.engine.documents.yaml import dump_yaml, load_text
from lookupsite.errors import Refusal
from lookupsite.tenants.admin_site import ReadOnlyAdmin, TenantAdmin, checking
from lookupsite.tenants.scope import acting
from rules.models import Pipeline, Rule
from rules.services.conflicts import document_values, merge_document
from rules.services.pipelines import delete_pipeline
from rules.services.rules import edit_document
from rules.services.validation import check, read_document


class PipelineAdminForm(forms.ModelForm[Pipeline]):
    document = forms.CharField(strip=False, widget=forms.Textarea({"rows": 30, "cols": 100}))
    seen = forms.JSONField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["document"] = dump_yaml(self.instance.document)
        self.initial["seen"] = document_values(self.instance.document)

    def clean_document(self) -> Values:
        with checking(self.instance.tenant):
            return document_values(read_document(load_text(self.cleaned_data["document"])))

    def clean_seen(self) -> Values:
        return dict(self.cleaned_data["seen"] or self.initial["seen"])

    def clean(self) -> dict[str, Any]:
        if not self.errors:
            with checking(self.instance.tenant):
                check(read_document(self._merged()), self.instance)
        return self.cleaned_data

    def _merged(self) -> dict[str, Any]:
        seen, mine = self.cleaned_data["seen"], self.cleaned_data["document"]
        try:
            return merge_document(seen, mine, self.instance.document)
        except EditConflict as conflict:
            self.data = {**dict(self.data.items()), "seen": json.dumps(conflict.seen)}
            raise


@admin.register(Pipeline)
class PipelineAdmin(TenantAdmin):
    form = PipelineAdminForm  # type: ignore[assignment]
    fields = ["tenant", "paused_reason", "indexes", "preparing_error", "document", "seen"]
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
                seen, mine = form.cleaned_data["seen"], form.cleaned_data["document"]
                edit_document(obj, seen, mine, "in the admin")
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
