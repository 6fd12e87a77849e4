from typing import Any

from django import forms
from django.db.models import Q
from django.utils.text import slugify

from lookupsite.common.forms import PageForm
from lookupsite.tenants.models import Role, Tenant


def _role_field() -> forms.TypedChoiceField:
    return forms.TypedChoiceField(choices=Role, coerce=int, initial=Role.EDITOR)


class RoleForm(PageForm):
    role = _role_field()


class InviteForm(PageForm):
    email = forms.EmailField(max_length=254)
    role = _role_field()


class TokenForm(PageForm):
    name = forms.CharField(
        max_length=100, widget=forms.TextInput({"placeholder": "What will use it?"})
    )
    role = _role_field()

    def __init__(self, data: Any, highest: int) -> None:
        super().__init__(data, initial={"role": min(highest, Role.EDITOR)})
        role: Any = self.fields["role"]
        role.choices = [(value, label) for value, label in Role.choices if value <= highest]


class RenameForm(PageForm):
    name = forms.CharField(label="Name of the team", max_length=50)


class TenantForm(RenameForm):
    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if not slugify(name):
            raise forms.ValidationError("Include a Latin letter or a digit, for the web address.")
        if Tenant.objects.filter(Q(slug=slugify(name)) | Q(name__iexact=name)).exists():
            raise forms.ValidationError("There is a tenant of this name. Choose another.")
        return name
