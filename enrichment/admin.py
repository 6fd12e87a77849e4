"""The operator's view of lookups. It changes them only through their actions."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from enrichment.actions.activating import activate_version
from enrichment.actions.naming import check_name, describe_lookup
from enrichment.actions.removing import remove_lookup, restore_lookup
from enrichment.models import Export, Lookup, LookupVersion, Refresh, Tag
from lookupsite.errors import Refusal
from lookupsite.tenants.admin import ReadOnlyAdmin, TenantAdmin
from lookupsite.tenants.scope import acting


def _for_each(request: Any, rows: QuerySet[Any], act: Callable[[Any], object], done: str) -> None:
    for row in rows:
        try:
            with acting(row.tenant, request.user):
                act(row)
        except Refusal as refusal:
            messages.error(request, f"{row}: {refusal.message}")
        else:
            messages.success(request, f"{done} {row}.")


class LookupForm(forms.ModelForm[Lookup]):
    class Meta:
        model = Lookup
        fields = ["name", "description"]

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        with acting(self.instance.tenant):
            try:
                check_name(name, self.instance)
            except Refusal as refusal:
                raise forms.ValidationError(refusal.message) from None
        return name


class VersionInline(admin.TabularInline[LookupVersion, Lookup]):
    model = LookupVersion
    fields = readonly_fields = ("number", "status", "rows", "author", "description", "created_at")
    max_num = 0
    can_delete = False
    show_change_link = True


@admin.register(Lookup)
class LookupAdmin(TenantAdmin):
    form = LookupForm
    inlines = [VersionInline]
    actions = ["remove", "restore"]
    list_display = ["name", "tenant", "state", "updated_at", "removed_at"]
    list_select_related = ["tenant", "latest"]
    readonly_fields = ["tenant", "tags", "key_columns", "state", "removed_at"]
    search_fields = ["name"]

    @admin.display(description="Key")
    def key_columns(self, lookup: Lookup) -> str:
        return ", ".join(lookup.key)

    @admin.display(description="Status")
    def state(self, lookup: Lookup) -> str:
        return "removed" if lookup.removed_at else lookup.status

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # removal pauses pipelines, and leaves time to restore

    def save_model(self, request: Any, obj: Lookup, form: Any, change: bool) -> None:
        with acting(obj.tenant, request.user):
            describe_lookup(obj, obj.name, obj.description)

    @admin.action(description="Remove, and pause the pipelines that use them")
    def remove(self, request: HttpRequest, lookups: QuerySet[Lookup]) -> None:
        _for_each(request, lookups, partial(remove_lookup, confirmed=True), "Removed")

    @admin.action(description="Restore")
    def restore(self, request: HttpRequest, lookups: QuerySet[Lookup]) -> None:
        _for_each(request, lookups, restore_lookup, "Restored")


@admin.register(LookupVersion)
class VersionAdmin(ReadOnlyAdmin):
    actions = ["activate"]
    list_display = ["lookup", "number", "tenant", "status", "rows", "author", "created_at"]
    list_filter = ["status", "tenant"]
    list_select_related = ["lookup", "tenant"]
    ordering = ["-created_at"]
    search_fields = ["lookup__name"]

    @admin.action(description="Make active")
    def activate(self, request: HttpRequest, versions: QuerySet[LookupVersion]) -> None:
        _for_each(request, versions, activate_version, "Activated")


@admin.register(Tag)
class TagAdmin(TenantAdmin):
    list_display = ["name", "tenant"]
    readonly_fields = ["name"]
    search_fields = ["name"]


@admin.register(Export)
class ExportAdmin(ReadOnlyAdmin):
    list_display = ["version", "tenant", "status", "created_at"]
    list_select_related = ["version__lookup", "tenant"]


@admin.register(Refresh)
class RefreshAdmin(ReadOnlyAdmin):
    list_display = ["lookup", "tenant", "address", "minutes", "checked_at", "error"]
    list_select_related = ["lookup", "tenant"]
