from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth import forms as auth
from django.contrib.auth.tokens import default_token_generator
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from lookupsite.accounts.attempts import count_try, forgive
from lookupsite.mail.sending import absolute_url, send
from lookupsite.tenants.models import User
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
            who = urlsafe_base64_encode(str(user.pk).encode())
            token = default_token_generator.make_token(user)
            link = absolute_url(reverse("password_reset_confirm", args=[who, token]))
            words = "If you did not ask for this, ignore it: your password stays as it is."
            with all_tenants():
                send([email], "Reset your password", [words], button=("Choose a password", link))


class ChoosePasswordForm(auth.SetPasswordForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["new_password1"].help_text = "At least 8 characters, and not a common one."
        self.fields["new_password2"].label = "New password again"
        self.fields["new_password2"].help_text = ""

    def save(self, commit: bool = True) -> User:
        forgive(self.user.email)
        user: User = super().save(commit)
        return user


class ChangePasswordForm(ChoosePasswordForm, auth.PasswordChangeForm):
    pass
