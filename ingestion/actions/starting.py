"""Starting a run, and running its file again."""

from dataclasses import dataclass, field
from typing import Self

import msgspec
from django.conf import settings
from django.db import transaction

from enrichment.models import fold
from ingestion.models import Arrival, Run
from lookupsite.errors import Conflict
from lookupsite.files.buckets import bucket_file
from lookupsite.files.models import StoredFile
from lookupsite.jobs.queue import enqueue
from lookupsite.tabular.options import FileOptions
from lookupsite.tenants.audit import audit
from lookupsite.tenants.scope import current_name, current_user
from rules.models import Pipeline


@dataclass(frozen=True)
class Choices:
    """How to read the file, and how to write its result."""

    options: FileOptions = field(default_factory=FileOptions)
    format: str = ""  # the file's own
    raw: bool = False

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(FileOptions(**run.options), run.format, run.raw)


@transaction.atomic
def start_run(
    pipeline: Pipeline,
    file: StoredFile,
    choices: Choices = Choices(),
    previous: Run | None = None,
    arrival: Arrival | None = None,
) -> Run:
    snapshot = pipeline.take_snapshot()
    run = Run.objects.create(
        pipeline=pipeline,
        pipeline_name=pipeline.name,
        saved=snapshot.dumps(),
        fingerprint=pipeline.fingerprint,
        starter=current_user(),
        author=current_name(),
        previous=previous,
        arrival=arrival,
        input=file,
        file_name=file.name,
        folded_name=fold(file.name),
        file_size=file.size,
        options=msgspec.to_builtins(choices.options),
        format=choices.format,
        raw=choices.raw,
    )
    enqueue("runs.begin", run.id)
    audit("started run", run, detail=pipeline.name)
    return run


def rerun(run: Run, choices: Choices | None = None, file: StoredFile | None = None) -> Run:
    """A new run of the same file, on today's rules and versions. The old result stays."""
    pipeline, file = pipeline_of(run), file or input_today(run)
    return start_run(pipeline, file, choices or Choices.of(run), run, run.arrival)


def input_today(run: Run) -> StoredFile:
    """A bucket's object is taken as it is now, since its earlier content cannot be read."""
    file = input_of(run)
    return bucket_file(file.address) if file.address else file


def pipeline_of(run: Run) -> Pipeline:
    if run.pipeline is None:
        message = "This run's pipeline has been deleted. Run the file through another."
        raise Conflict(message, "pipeline_gone")
    return run.pipeline


def input_of(run: Run) -> StoredFile:
    if run.input is None:
        kept = f"This run's file was kept for {settings.RESULT_DAYS} days, and is gone."
        raise Conflict(f"{kept} Upload it again.", "expired")
    return run.input
