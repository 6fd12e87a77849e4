"""The operator's view of tenants and people."""

from collections.abc import Iterable
from typing import Any

import allauth.socialaccount.admin  # noqa: F401
from allauth.socialaccount.models import SocialAccount
from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest

from lookupsite.accounts.services.members import (
    add_member,
    change_role,
    keep_an_admin,
    remove_member,
)
from lookupsite.accounts.services.tenants import delete_tenant
from lookupsite.engine.limits import format_size
from lookupsite.files.grants import save_grant, withdraw_grant
from lookupsite.files.models import BucketGrant, UrlGrant
from lookupsite.files.quotas import tenant_usage
from lookupsite.tenants.admin_site import ChangesOnlyForm, ReadOnlyAdmin, TenantAdmin, checking
from lookupsite.tenants.audit import SEARCHED
from lookupsite.tenants.decorators import memberships
from lookupsite.tenants.models import AuditEntry, Member, Role, Tenant, Token, User
from lookupsite.tenants.scope import acting


class MemberForm(ChangesOnlyForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Tokens belong to the member, and must not pass to another person.
        self.fields["user"].disabled = not self.instance._state.adding


class TenantFormSet(forms.BaseInlineFormSet[Any, Tenant, Any]):
    def clean(self) -> None:
        # Django puts this error on a row that it no longer draws.
        if any("id" in form.errors for form in self.initial_forms):
            raise forms.ValidationError(
                "Somebody has removed one of these since you opened the page. Open it again."
            )
        super().clean()


class MemberFormSet(TenantFormSet):
    def clean(self) -> None:
        super().clean()
        if any(self.errors):
            return
        kept = [f.instance for f in self.forms if f.cleaned_data and f not in self.deleted_forms]
        shown = [form.instance.id for form in self.initial_forms]
        stored = Member.objects.filter(tenant=self.instance.id)
        after = [*kept, *stored.exclude(id__in=shown)]
        if len({member.user_id for member in after}) < len(after):
            raise forms.ValidationError("A user is listed twice. Change their role instead.")
        if _has_admin(stored) and not _has_admin(after):
            raise forms.ValidationError("The tenant would have no active admin. Keep one.")


def _has_admin(members: Iterable[Member]) -> bool:
    return any(member.role == Role.ADMIN and member.user.is_active for member in members)


class MemberInline(admin.TabularInline[Member, Tenant]):
    model = Member
    form = MemberForm
    formset = MemberFormSet
    autocomplete_fields = ["user"]
    view_on_site = False
    extra = 0


class GrantInline(admin.TabularInline[Any, Tenant]):
    model: Any = BucketGrant
    form = ChangesOnlyForm
    formset = TenantFormSet
    extra = 0


class UrlGrantInline(GrantInline):
    model = UrlGrant


@admin.register(Tenant)
class TenantListAdmin(admin.ModelAdmin[Tenant]):
    form = ChangesOnlyForm
    inlines = [MemberInline, GrantInline, UrlGrantInline]
    list_display = ["name", "slug", "created_at"]
    prepopulated_fields = {"slug": ["name"]}
    readonly_fields = ["in_use"]
    search_fields = ["name", "slug"]
    actions = None  # tenants are deleted one at a time

    def in_use(self, tenant: Tenant) -> str:
        if tenant._state.adding:
            return "-"
        with acting(tenant):
            now = tenant_usage()
        return (
            f"{format_size(now.storage.used)} of {format_size(now.storage.limit)}, and "
            f"{now.runs:,} of {now.run_limit:,} runs under way. "
            f"It may send {now.request_limit:,} requests a minute."
        )

    def save_formset(self, request: Any, form: Any, formset: Any, change: bool) -> None:
        with acting(form.instance, request.user):
            rows = formset.save(commit=False)
            if formset.model is Member:
                _save_members(request, rows, formset.deleted_objects)
                return
            for grant in rows:
                save_grant(grant)
            for grant in formset.deleted_objects:
                withdraw_grant(grant)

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


def _save_members(request: HttpRequest, changed: list[Member], removed: list[Member]) -> None:
    withdrawn = []
    for member in sorted(changed, key=lambda member: -member.role):  # new admins first
        if member._state.adding:
            add_member(member.user, member.role)
        else:
            withdrawn += change_role(member, member.role)
    for member in removed:
        withdrawn += remove_member(member)
    if withdrawn:
        messages.warning(request, f"The invitations of {', '.join(withdrawn)} are withdrawn.")


class UserForm(ChangesOnlyForm):
    class Meta:
        help_texts = {
            "email": "No mail is sent. A new user takes “Forgot your password?” or single sign-on.",
            "is_active": "Untick it to end their sessions and API tokens at once.",
        }

    def clean(self) -> dict[str, Any]:
        if not super().clean().get("is_active") and self.instance.pk:
            for member in memberships(self.instance):
                with checking(member.tenant):
                    keep_an_admin(member)
        return self.cleaned_data


@admin.register(User)
class UserAdmin(admin.ModelAdmin[User]):
    form = UserForm
    fields = ["email", "is_active", "is_operator", "tenants"]
    readonly_fields = ["tenants"]
    list_display = ["email", "is_active", "is_operator", "last_login"]
    ordering = ["email"]
    search_fields = ["email"]

    def tenants(self, user: User) -> str:
        members = memberships(user) if user.pk else []
        listed = ", ".join(f"{each.tenant} ({each.get_role_display().lower()})" for each in members)
        return listed or "None. Members are added on a tenant's page."

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        if not change:
            obj.set_unusable_password()  # or choosing one would ask for the old one
        obj.save()

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # their work names them, so they are made inactive


admin.site.unregister(SocialAccount)  # allauth's own would let an operator make up a link


@admin.register(SocialAccount)
class LinkAdmin(admin.ModelAdmin[Any]):
    """A user's link to the sign-on provider. It can only be deleted."""

    fields = ["user", "date_joined", "last_login", "extra_data"]
    list_display = ["user", "date_joined", "last_login"]
    search_fields = ["user__email"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Token)
class TokenAdmin(TenantAdmin):
    fields = ["name", "tenant", "member", "role", "created_at", "last_used_on"]
    list_display = ["name", "tenant", "member", "role", "last_used_on"]
    readonly_fields = ["member", "role", "last_used_on"]
    search_fields = ["name", "member__user__email"]
    list_select_related = ["tenant", "member__user"]


@admin.register(AuditEntry)
class AuditAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "tenant", "actor", "token", "action", "subject", "detail"]
    search_fields = SEARCHED
