"""Giving a run's pipeline a weight, and running the file again to rank its misses by it."""

from ingestion.actions.starting import input_today, pipeline_of, rerun
from ingestion.models import Run
from rules.actions.saving import change_pipeline
from rules.engine.document import to_data


def weigh_and_rerun(run: Run, field: str) -> Run:
    pipeline, file = pipeline_of(run), input_today(run)
    pipeline.refuse_if_paused()  # before the save, so that a refusal changes nothing
    change_pipeline(pipeline, lambda now: to_data(now.document) | {"weight": field}, "weight")
    return rerun(run, file=file)
