from typing import Any

from rules.actions.saving import save_pipeline
from rules.checking import read_document
from rules.finding import pipeline_named
from rules.models import Pipeline


def apply_pipeline(data: Any) -> tuple[Pipeline, bool]:
    """Update the pipeline that the document names, or create it. Says whether it is new."""
    document = read_document(data)
    existing = pipeline_named(document.name)
    return save_pipeline(document, existing, change="imported"), existing is None
