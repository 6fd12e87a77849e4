from datetime import timedelta
from typing import Any, ClassVar, Self

from django.conf import settings
from django.db import models
from django.utils import timezone

from lookupsite.tenants.identities import Tenant as Tenant
from lookupsite.tenants.identities import User as User
from lookupsite.tenants.identities import new_id as new_id
from lookupsite.tenants.scope import (
    NoTenant,
    ScopedManager,
    current_scope,
    current_tenant,
    current_tenant_id,
    page_url,
)


class Role(models.IntegerChoices):
    VIEWER = 1
    EDITOR = 2
    ADMIN = 3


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
