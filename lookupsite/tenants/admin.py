"""The operator's view of tenants and people, and the bases of every app's admin."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from lookupsite.files.models import BucketGrant
from lookupsite.tenants.audit import audit
from lookupsite.tenants.deleting import delete_tenant
from lookupsite.tenants.models import AuditEntry, Member, Tenant, Token, User
from lookupsite.tenants.scope import acting


class TenantAdmin(admin.ModelAdmin[Any]):
    """Shows every tenant's rows. A change is made in the row's tenant, and logged there."""

    list_filter = ["tenant"]
    show_full_result_count = False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False  # rows are made in their tenant, or on its page here

    def save_model(self, request: Any, obj: Any, form: Any, change: bool) -> None:
        with acting(obj.tenant, request.user):
            obj.save()
            audit(f"changed {obj._meta.verbose_name}", obj, "In the admin")

    def delete_model(self, request: Any, obj: Any) -> None:
        with acting(obj.tenant, request.user):
            audit(f"deleted {obj._meta.verbose_name}", obj, "In the admin")
            obj.delete()

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for obj in queryset:
            self.delete_model(request, obj)


class ReadOnlyAdmin(TenantAdmin):
    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class MemberInline(admin.TabularInline[Member, Tenant]):
    model = Member
    autocomplete_fields = ["user"]
    extra = 0


class GrantInline(admin.TabularInline[BucketGrant, Tenant]):
    model = BucketGrant
    extra = 0


@admin.register(Tenant)
class TenantListAdmin(admin.ModelAdmin[Tenant]):
    inlines = [MemberInline, GrantInline]
    list_display = ["name", "slug", "created_at"]
    prepopulated_fields = {"slug": ["name"]}
    search_fields = ["name", "slug"]
    actions = None  # tenants are deleted one at a time

    def save_formset(self, request: Any, form: Any, formset: Any, change: bool) -> None:
        with acting(form.instance, request.user):
            saved = formset.save()
            for verb, rows in (("saved", saved), ("deleted", formset.deleted_objects)):
                for row in rows:
                    audit(f"{verb} {row._meta.verbose_name}", row, "In the admin")

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list every row, and stop at those that cannot be deleted singly."""
        return (
            [f"{obj}, with all its lookups, pipelines, runs and files" for obj in objs],
            {},
            set(),
            [],
        )

    def delete_model(self, request: HttpRequest, obj: Tenant) -> None:
        delete_tenant(obj)


@admin.register(User)
class UserAdmin(admin.ModelAdmin[User]):
    """A new user chooses a password through "Forgot your password?"."""

    fields = ["email", "is_active", "is_operator"]
    list_display = ["email", "is_active", "is_operator", "last_login"]
    ordering = ["email"]
    search_fields = ["email"]

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        if not change:
            obj.set_unusable_password()  # or choosing one would ask for the old one
        obj.save()

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # their work names them, so they are made inactive


@admin.register(Token)
class TokenAdmin(TenantAdmin):
    fields = ["name"]
    list_display = ["name", "tenant", "member", "role", "last_used_on"]
    list_select_related = ["tenant", "member__user"]


@admin.register(AuditEntry)
class AuditAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "tenant", "actor", "action", "subject", "detail"]
    search_fields = ["actor", "action", "subject"]
