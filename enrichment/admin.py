"""The operator's view of lookups. It changes them only through their actions."""

from functools import partial
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from enrichment.models import Export, Lookup, LookupVersion, ReadLink, Refresh, Tag
from enrichment.services.links import end_link
from enrichment.services.lookups import check_name, describe_lookup, remove_lookup, restore_lookup
from enrichment.services.tags import delete_tag
from enrichment.services.versions import activate_version
from lookupsite.tenants.admin_site import (
    ChangesOnlyForm,
    ReadOnlyAdmin,
    TenantAdmin,
    bulk_action,
    checking,
)
from lookupsite.tenants.scope import acting


class LookupForm(ChangesOnlyForm):
    class Meta:
        model = Lookup
        fields = ["name", "description"]

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        with checking(self.instance.tenant):
            check_name(name, self.instance)
        return name


class VersionInline(admin.TabularInline[LookupVersion, Lookup]):
    model = LookupVersion
    fields = readonly_fields = ("number", "status", "rows", "author", "description", "created_at")
    max_num = 0
    can_delete = False
    show_change_link = True
    view_on_site = False


@admin.register(Lookup)
class LookupAdmin(TenantAdmin):
    form = LookupForm
    inlines = [VersionInline]
    actions = [
        bulk_action(
            partial(remove_lookup, confirmed=True),
            "remove",
            "Remove, and pause the pipelines that use them",
        ),
        bulk_action(restore_lookup, "restore", "Restore"),
    ]
    list_display = ["name", "tenant", "state", "updated_at", "removed_at"]
    list_select_related = ["tenant", "latest"]
    readonly_fields = ["tenant", "tags", "key_columns", "state", "review", "removed_at"]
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


@admin.register(LookupVersion)
class VersionAdmin(ReadOnlyAdmin):
    actions = [bulk_action(activate_version, "activate", "Make active")]
    list_display = ["lookup", "number", "tenant", "status", "rows", "author", "created_at"]
    list_filter = ["status", "tenant"]
    list_select_related = ["lookup", "tenant"]
    ordering = ["-created_at"]
    search_fields = ["lookup__name"]


@admin.register(Tag)
class TagAdmin(TenantAdmin):
    list_display = ["name", "tenant"]
    search_fields = ["name"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def delete_model(self, request: Any, obj: Tag) -> None:
        with acting(obj.tenant, request.user):
            delete_tag(obj)


@admin.register(Export)
class ExportAdmin(ReadOnlyAdmin):
    list_display = ["version", "tenant", "status", "created_at"]
    list_select_related = ["version__lookup", "tenant"]


@admin.register(ReadLink)
class ReadLinkAdmin(ReadOnlyAdmin):
    actions = [bulk_action(end_link, "end", "End")]
    list_display = ["lookup", "tenant", "name", "author", "last_used_at"]
    list_select_related = ["lookup", "tenant"]


@admin.register(Refresh)
class RefreshAdmin(ReadOnlyAdmin):
    list_display = ["lookup", "tenant", "address", "minutes", "checked_at", "error"]
    list_select_related = ["lookup", "tenant"]
