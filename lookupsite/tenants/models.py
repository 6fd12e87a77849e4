import secrets
from datetime import timedelta
from typing import Any, ClassVar, Self

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone

from lookupsite.tenants.scope import (
    NoTenant,
    ScopedManager,
    current_scope,
    current_tenant,
    current_tenant_id,
    page_url,
)


def new_id() -> str:
    return secrets.token_hex(10)


class Role(models.IntegerChoices):
    VIEWER = 1
    EDITOR = 2
    ADMIN = 3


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


class TenantModel(models.Model):
    """A row that one tenant owns, and that only its scope can read or write."""

    id = models.CharField(primary_key=True, max_length=20, default=new_id, editable=False)
    tenant = models.ForeignKey(
        Tenant, models.CASCADE, related_name="+", default=current_tenant_id, editable=False
    )
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    objects: ClassVar[ScopedManager[Self]] = ScopedManager()

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not current_scope().sees_all and self.tenant_id != current_tenant().pk:
            raise NoTenant("This row belongs to another tenant than the one in scope.")
        super().save(*args, **kwargs)


class Member(TenantModel):
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    role = models.PositiveSmallIntegerField(choices=Role, default=Role.VIEWER)

    class Meta:
        ordering = ["user__email"]
        constraints = [models.UniqueConstraint("tenant", "user", name="one_membership")]

    def __str__(self) -> str:
        return self.user.email

    def get_absolute_url(self) -> str:
        return page_url("tenants:members")


class Invitation(TenantModel):
    email = models.EmailField()
    role = models.PositiveSmallIntegerField(choices=Role, default=Role.EDITOR)
    invited_by = models.ForeignKey(Member, models.CASCADE, null=True, related_name="+")

    class Meta:
        ordering = ["email"]
        constraints = [models.UniqueConstraint("tenant", "email", name="one_invitation")]

    def __str__(self) -> str:
        return self.email

    @property
    def expired(self) -> bool:
        return self.created_at + timedelta(days=settings.LINK_DAYS) < timezone.now()


class Token(TenantModel):
    """Only a digest of the secret is kept. A member's tokens go when the member does."""

    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    ending = models.CharField(max_length=4, editable=False)
    member = models.ForeignKey(Member, models.CASCADE, null=True, related_name="+")
    role = models.PositiveSmallIntegerField(choices=Role, default=Role.EDITOR)
    last_used_on = models.DateField(null=True, editable=False)

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return page_url("tenants:tokens")


class AuditEntry(TenantModel):
    actor = models.TextField()
    action = models.CharField(max_length=100)
    subject = models.TextField()
    detail = models.TextField(blank=True)
    token = models.TextField(blank=True)  # that the actor used
    object_type = models.CharField(max_length=100, blank=True)  # a model's label
    object_id = models.CharField(max_length=20, blank=True, db_index=True)

    class Meta:
        ordering = ["-created_at"]
        indexes = [models.Index(fields=["tenant", "-created_at"])]
        verbose_name_plural = "audit log"

    def __str__(self) -> str:
        return f"{self.actor} {self.action} {self.subject}"


class Submission(TenantModel):
    """A form that was sent. `location` is where it led, and is empty while it is being saved."""

    digest = models.CharField(max_length=64, unique=True)
    location = models.TextField(blank=True)
