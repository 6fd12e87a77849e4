"""Finding pipelines by name."""

from collections.abc import Sequence

from django.db.models import Q, QuerySet

from enrichment.models import fold
from enrichment.services.tags import with_all_tags
from lookupsite.engine.names import quoted, suggest_name
from lookupsite.errors import Refusal
from rules.models import Pipeline


def pipeline_named(name: str) -> Pipeline | None:
    return Pipeline.objects.filter(folded_name=fold(name)).first()


def find_pipeline(name: str) -> Pipeline:
    """By its name in any case, or by its id."""
    if pipeline := Pipeline.objects.filter(Q(folded_name=fold(name)) | Q(id=name)).first():
        return pipeline
    nearest = suggest_name(name, list(Pipeline.objects.values_list("name", flat=True)))
    mend = nearest or "Make one with `lookupsite apply_pipeline FILE`, or in the pages."
    raise Refusal(f"There is no pipeline {quoted(name)}. {mend}", "unknown_pipeline")


def search_pipelines(
    pipelines: QuerySet[Pipeline],
    name: str = "",
    tags: Sequence[str] = (),
    paused: bool | None = None,
) -> QuerySet[Pipeline]:
    found = with_all_tags(pipelines.filter(folded_name__contains=fold(name)), tags)
    running = Q(paused_by="", broken="")
    return found if paused is None else found.filter(~running if paused else running)
