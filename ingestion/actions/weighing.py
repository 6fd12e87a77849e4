"""Giving a run's pipeline a weight, and running the file again to rank its misses by it."""

from ingestion.actions.adapting import change_settings
from ingestion.actions.starting import input_today, pipeline_of, rerun
from ingestion.models import Run


def weigh_and_rerun(run: Run, field: str) -> Run:
    pipeline, file = pipeline_of(run), input_today(run)
    pipeline.refuse_if_paused()  # before the save, so that a refusal changes nothing
    change_settings(pipeline, weight=field)
    return rerun(run, file=file)
