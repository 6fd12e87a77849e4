from django.db import models


class Total(models.Model):
    """A sum over every process and machine of the site. It outlives restarts."""

    key = models.CharField(primary_key=True, max_length=500)  # JSON: metric, labels and part
    value = models.FloatField()
