"""The forms for signing in, and for a tenant's settings."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth import forms as auth
from django.contrib.auth.tokens import default_token_generator
from django.db.models import Q
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode
from django.utils.text import slugify

from lookupsite.accounts.services.sign_in import clear_tries, count_try, is_linked, no_password
from lookupsite.common.forms import PageForm
from lookupsite.mail.services import absolute_url, send
from lookupsite.tenants.models import Role, Tenant, User
from lookupsite.tenants.scope import all_tenants


class SignInForm(auth.AuthenticationForm):
    username = forms.EmailField(
        widget=forms.EmailInput({"autofocus": True, "autocomplete": "username"})
    )
    error_messages = {"invalid_login": "That email and password do not match. Try again."}


class ResetForm(auth.PasswordResetForm):
    def save(self, *args: Any, **kwargs: Any) -> None:
        """Mail by a job, so that the answer takes no longer for an address that is known."""
        email = self.cleaned_data["email"].lower()
        if not count_try(f"reset {email}", settings.SIGN_IN_ATTEMPTS):
            return
        for user in User.objects.filter(email=email, is_active=True):
            if is_linked(user):
                words, button = no_password(), ("Sign in", absolute_url(reverse("sign_in")))
            else:
                who = urlsafe_base64_encode(str(user.pk).encode())
                token = default_token_generator.make_token(user)
                link = absolute_url(reverse("password_reset_confirm", args=[who, token]))
                words = (
                    f"The link works once, for {settings.PASSWORD_RESET_TIMEOUT // 86_400} days. "
                    "If you did not ask for it, ignore it: your password stays as it is."
                )
                button = "Choose a password", link
            with all_tenants():
                send([email], "Reset your password", [words], button=button)


class ChoosePasswordForm(auth.SetPasswordForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["new_password1"].help_text = "At least 8 characters, and not a common one."
        self.fields["new_password2"].label = "New password again"
        self.fields["new_password2"].help_text = ""

    def validate_password_for_user(self, user: User, password_field_name: str = "") -> None:
        """Django would put a weak password's faults under the box that repeats it."""
        super().validate_password_for_user(user, "new_password1")

    def save(self, commit: bool = True) -> User:
        clear_tries(self.user.email)
        user: User = super().save(commit)
        return user


class ChangePasswordForm(ChoosePasswordForm, auth.PasswordChangeForm):
    pass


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
