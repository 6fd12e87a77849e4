"""Finding pipelines by name."""

from rules.models import Pipeline


def find_pipeline(name: str) -> Pipeline:
    return Pipeline.objects.find(name)
