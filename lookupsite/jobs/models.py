from typing import ClassVar, Self

from django.db import models
from django.utils import timezone

from lookupsite.tenants.models import Tenant, User
from lookupsite.tenants.scope import ScopedManager


class JobStatus(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (JobStatus.QUEUED, JobStatus.RUNNING)


class Job(models.Model):
    """One piece of background work. A job with no tenant is the site's own."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, null=True, related_name="+", db_index=False)
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    actor = models.TextField(blank=True)
    kind = models.CharField(max_length=200)
    subject = models.CharField(max_length=200, db_index=True)
    args = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)

    serial = models.CharField(max_length=200, blank=True)  # jobs that share one run in order
    priority = models.SmallIntegerField(default=0)
    large = models.BooleanField(default=False)  # it is known to take long
    turn = models.BigIntegerField(default=0)
    not_before = models.DateTimeField(default=timezone.now)

    status = models.CharField(max_length=10, choices=JobStatus, default=JobStatus.QUEUED)
    claims = models.PositiveIntegerField(default=0)  # only the latest claim may write
    crashes = models.PositiveIntegerField(default=0)
    outages = models.PositiveIntegerField(default=0)
    worker = models.CharField(max_length=300, blank=True)
    lease_ends = models.DateTimeField(null=True)
    progress = models.FloatField(default=0)
    error = models.TextField(blank=True)
    finished_at = models.DateTimeField(null=True)

    objects: ClassVar[ScopedManager[Self]] = ScopedManager()
    everywhere: ClassVar[models.Manager[Self]] = models.Manager()

    class Meta:
        indexes = [
            models.Index(fields=["status", "-priority", "turn", "id"]),
            models.Index(fields=["serial", "status"]),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.subject}"


class Heartbeat(models.Model):
    """When something last happened: a periodic job, or a sign of life from a process."""

    name = models.CharField(primary_key=True, max_length=200)
    at = models.DateTimeField()
