from lookupsite.errors import Conflict
from lookupsite.tenants.audit import audit
from lookupsite.tenants.scope import current_name
from rules.models import Pipeline


def pause_pipeline(pipeline: Pipeline) -> None:
    pipeline.paused_by = current_name()
    pipeline.save(update_fields=["paused_by"])
    audit("paused pipeline", pipeline)


def resume_pipeline(pipeline: Pipeline) -> None:
    if pipeline.broken:
        raise Conflict(f"The pipeline cannot resume yet. {pipeline.broken}", "paused")
    pipeline.paused_by = ""
    pipeline.save(update_fields=["paused_by"])
    audit("resumed pipeline", pipeline)
