"""Users and tenants. A scope holds one of each, and the models in `models.py` read the scope."""

import secrets
from typing import Any, ClassVar

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone


def new_id() -> str:
    return secrets.token_hex(10)


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, email: str | None) -> "User":
        return self.get(email=(email or "").lower())

    def create_user(self, email: str, password: str | None = None, **fields: Any) -> "User":
        user = User(email=email, **fields)
        user.set_password(password)
        user.save()
        return user

    def create_superuser(self, email: str, password: str | None = None) -> "User":
        return self.create_user(email, password, is_operator=True)


class User(AbstractBaseUser):
    email = models.EmailField(unique=True)
    is_active = models.BooleanField("active", default=True)
    is_operator = models.BooleanField(
        "operator", default=False, help_text="Runs the site, and can open every tenant's data."
    )

    objects: ClassVar[UserManager] = UserManager()
    USERNAME_FIELD = "email"

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.email = self.email.lower()
        super().save(*args, **kwargs)

    def clean(self) -> None:
        self.email = self.email.lower()

    # What Django's admin asks of a user. An operator may do all of it, and others none.
    @property
    def is_staff(self) -> bool:
        return self.is_active and self.is_operator

    def has_perm(self, *_: object) -> bool:
        return self.is_staff

    has_module_perms = has_perm


def _limit(name: str, setting: str) -> "models.PositiveIntegerField[int | None, int | None]":
    return models.PositiveIntegerField(
        name,
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text=f"Leave it empty for the site's default, LOOKUPSITE_{setting}.",
    )


class Tenant(models.Model):
    id = models.CharField(primary_key=True, max_length=20, default=new_id, editable=False)
    name = models.CharField(max_length=100)
    slug = models.SlugField(unique=True, help_text="Names the tenant in addresses and commands.")
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    storage_gb = _limit("storage, in GB", "TENANT_STORAGE_BYTES")
    most_runs = _limit("runs under way", "TENANT_RUNS")
    requests_per_minute = _limit("API requests a minute", "TENANT_REQUESTS_PER_MINUTE")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def storage_limit(self) -> int:
        return self.storage_gb << 30 if self.storage_gb else int(settings.TENANT_STORAGE_BYTES)

    @property
    def run_limit(self) -> int:
        return self.most_runs or int(settings.TENANT_RUNS)

    @property
    def request_limit(self) -> int:
        return self.requests_per_minute or max(int(settings.TENANT_REQUESTS_PER_MINUTE), 1)

    def is_called(self, name: str) -> bool:
        return name.casefold() in (self.slug.casefold(), self.name.casefold())
