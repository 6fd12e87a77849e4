from django.db import transaction

from lookupsite.jobs.queue import cancel
from lookupsite.tenants.audit import audit
from rules.models import Pipeline


@transaction.atomic
def delete_pipeline(pipeline: Pipeline) -> None:
    """Its runs stay: each has its own snapshot."""
    cancel(pipeline.id)
    audit("deleted pipeline", pipeline)
    pipeline.delete()
