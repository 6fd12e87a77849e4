from django.db import models
from django.utils import timezone


class Try(models.Model):
    """One try at signing in, or at having a reset link mailed."""

    key = models.CharField(max_length=64, db_index=True)  # a digest: people mistype passwords here
    at = models.DateTimeField(default=timezone.now)
