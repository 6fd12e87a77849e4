"""The bases of every app's admin."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat
from django.urls import reverse

from lookupsite.errors import Refusal
from lookupsite.tenants.audit import audit
from lookupsite.tenants.models import Member, Tenant
from lookupsite.tenants.scope import acting


def bulk_action(act: Callable[[Any], object], name: str, description: str) -> Callable[..., None]:
    """An admin action that calls `act` on each chosen row, in the row's tenant."""

    def for_each(site: admin.ModelAdmin[Any], request: Any, rows: QuerySet[Any]) -> None:
        for row in rows:
            try:
                with acting(row.tenant, request.user):
                    act(row)
            except Refusal as refusal:
                messages.error(request, f"{row}: {refusal.message}")
            else:
                messages.success(request, f"{row}: done.")

    for_each.__name__ = name
    return admin.action(for_each, description=description)


class ChangesOnlyForm(forms.ModelForm[Any]):
    """A field that its user left alone keeps its present value, however old the page is."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for bound in self.visible_fields():
            bound.field.show_hidden_initial = (
                not self.is_bound or bound.html_initial_name in self.data
            )

    def clean(self) -> dict[str, Any]:
        super().clean()
        if not self.instance._state.adding:
            stored = {field.name for field in self.instance._meta.fields}
            for name in stored & {bound.name for bound in self.visible_fields()}:
                if name not in self.changed_data:
                    self.cleaned_data[name] = getattr(self.instance, name)
        return self.cleaned_data


@contextmanager
def checking(tenant: Tenant) -> Iterator[None]:
    """For a form's validation: the tenant's own checks, with a refusal as the form's error."""
    try:
        with acting(tenant):
            yield
    except Refusal as refusal:
        lines = refusal.details.get("clashes_in_words", [])
        raise forms.ValidationError([refusal.message, *lines]) from None


class TenantAdmin(admin.ModelAdmin[Any]):
    """Shows every tenant's rows. A change is made in the row's tenant, and logged there."""

    form = ChangesOnlyForm
    list_filter = ["tenant"]
    show_full_result_count = False
    view_on_site = False  # Django would ask for the row's address with no tenant in scope

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return list(dict.fromkeys([*self.readonly_fields, "tenant", "created_at"]))

    def render_change_form(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        """An operator who is not a member is led to where they can join."""
        response: Any = super().render_change_form(request, *args, **kwargs)
        if hasattr(row := kwargs.get("obj"), "get_absolute_url") and row:
            with acting(row.tenant):
                is_member = Member.objects.filter(user=request.user).exists()
                address = row.get_absolute_url() if is_member else reverse("choose_tenant")
            response.context_data |= {"has_absolute_url": True, "absolute_url": address}
        return response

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


@admin.display(description="size", ordering="size")
def size_in_words(row: Any) -> str:
    return filesizeformat(row.size)
