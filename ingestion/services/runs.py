"""Runs: starting, cancelling, retrying and deleting them, and opening their inputs."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Self, cast

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from enrichment.models import LookupVersion, fold
from ingestion.models import Arrival, Run
from lookupsite.common.limits import run_limits
from lookupsite.engine.documents.document import to_data
from lookupsite.engine.formats.compression import check_compression
from lookupsite.engine.formats.file_sets import FileSet, find_parts
from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.formats.registry import FORMATS
from lookupsite.engine.formats.source import Source
from lookupsite.engine.names import quoted
from lookupsite.errors import Conflict, Refusal
from lookupsite.files import store
from lookupsite.files.models import Download, StoredFile
from lookupsite.files.quotas import check_room_for_run
from lookupsite.files.sets import files_at
from lookupsite.files.uploads import copy_in
from lookupsite.jobs import queue
from lookupsite.jobs.models import JobStatus
from lookupsite.jobs.queue import enqueue, progress_of
from lookupsite.tenants.audit import audit
from lookupsite.tenants.scope import current_name, current_user
from rules.models import Pipeline, Snapshot
from rules.services.pipelines import change_pipeline


def note_progress(runs: Sequence[Run]) -> None:
    """Give each run its `progress`, with one query at most."""
    whole = [run.id for run in runs if run.status == JobStatus.RUNNING and run.chunk_count == 1]
    reported = progress_of(whole) if whole else {}
    for run in runs:
        passes = run.passes_done + run.chunks_done / max(run.chunk_count, 1)
        share = reported.get(run.id, passes / run.pass_count)
        run.progress = 1.0 if run.status == JobStatus.DONE else min(share, 0.99)


@dataclass(frozen=True)
class Choices:
    """How to read the file, and how to write its result."""

    options: FileOptions = field(default_factory=FileOptions)
    format: str = ""  # the file's own
    raw: bool = False
    compression: str = ""

    def __post_init__(self) -> None:
        check_compression(self.compression, FORMATS.get(self.format))

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(FileOptions(**run.options), run.format, run.raw, run.compression)


@transaction.atomic
def start_run(
    pipeline: Pipeline,
    file: StoredFile,
    choices: Choices = Choices(),
    previous: Run | None = None,
    arrival: Arrival | None = None,
    as_of: Run | None = None,
) -> Run:
    """With `as_of`, on that run's rules and versions in place of today's."""
    check_room_for_run()
    snapshot = _snapshot_of(as_of, pipeline) if as_of else pipeline.take_snapshot()
    run = Run.objects.create(
        pipeline=pipeline,
        pipeline_name=pipeline.name,
        revision=(as_of or pipeline).revision,
        saved=snapshot.dumps(),
        fingerprint=(as_of or pipeline).fingerprint,
        as_of=as_of,
        as_of_time=as_of.now if as_of else None,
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
        compression=choices.compression,
    )
    enqueue("runs.begin", run.id, serial=run.serial, size=file.size)
    audit("started run", run, detail=pipeline.name)
    return run


def _snapshot_of(run: Run, pipeline: Pipeline) -> Snapshot:
    pipeline.refuse_if_paused()
    if run.pipeline_id != pipeline.id:
        problem = f"The run in as_of went through {quoted(run.pipeline_label, 200)}."
        raise Refusal(f"{problem} Choose that pipeline, or one of this one's runs.", "as_of")
    versions = LookupVersion.objects.filter(id__in=[v.version_id for v in run.snapshot.versions])
    present = set(versions.filter(lookup__removed_at=None).values_list("id", flat=True))
    for used in run.snapshot.versions:
        if used.version_id not in present:
            problem = f"That run used version {used.number} of {quoted(used.lookup, 200)}"
            raise Conflict(f"{problem}, which is gone. Run on today's rules instead.", "as_of")
    # Those who have left the pipeline's list since must not be mailed.
    document = replace(run.snapshot.document, notify=pipeline.document.notify)
    return replace(run.snapshot, document=document)


@transaction.atomic
def keep_run(run: Run, keep: bool) -> None:
    """A kept run's input, result and details stay, and so do the versions that it used."""
    changed = Run.objects.filter(id=run.id, input__isnull=False).update(keep=keep)
    run.refresh_from_db()
    results = Download.objects.filter(id__in=filter(None, (run.output_id, run.rejects_id)))
    results.update(keep=keep)
    if keep and (not changed or results.filter(available=False).exists()):
        gone = f"This run's files were removed after {settings.RESULT_DAYS} days."
        raise Conflict(f"{gone} Run it again, and keep that run.", "expired")
    audit("kept run" if keep else "stopped keeping run", run, detail=run.pipeline_name)


def rerun(run: Run, choices: Choices | None = None, file: StoredFile | None = None) -> Run:
    """A new run of the same file, on today's rules and versions. The old result stays."""
    pipeline, file = pipeline_of(run), file or input_today(run)
    return start_run(pipeline, file, choices or Choices.of(run), previous=run, arrival=run.arrival)


def input_today(run: Run) -> StoredFile:
    """A bucket's object is taken as it is now, since its earlier content cannot be read."""
    file = input_of(run)
    return files_at(file.address) if file.address else file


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


@transaction.atomic
def cancel_run(run: Run) -> None:
    """A run that has ended by now is left as it is."""
    unfinished = Run.objects.unfinished().filter(id=run.id)
    if unfinished.exists():
        queue.cancel(run.id)
    if unfinished.update(status=JobStatus.CANCELLED, finished_at=timezone.now()):
        run.chunks.all().delete()
        store.delete_later(run.folder)
        audit("cancelled run", run, detail=run.pipeline_name)
    run.refresh_from_db()


@transaction.atomic
def retry_run(run: Run) -> None:
    """Carry on with the run's own rules and versions. Finished chunks are not done again."""
    input_of(run)
    check_room_for_run()
    if not reopen(run.id):
        raise Conflict(
            "Only a failed run can be retried. Run its file again instead.", "not_failed"
        )
    queue.enqueue("runs.begin", run.id, serial=run.serial, size=run.file_size)
    audit("retried run", run, detail=run.pipeline_name)
    run.refresh_from_db()


@transaction.atomic
def delete_run(run: Run) -> None:
    cancel_run(run)
    audit("deleted run", run, detail=run.pipeline_name)
    for download in filter(None, (run.output, run.rejects)):
        download.delete_with_files()
    store.delete_later(run.folder)
    run.delete()


def reopen(run_id: str) -> bool:
    failed = Run.objects.filter(id=run_id, status=JobStatus.FAILED, input__isnull=False)
    return bool(failed.update(status=JobStatus.RUNNING, error="", error_code="", finished_at=None))


@transaction.atomic
def change_and_rerun(run: Run, **keys: object) -> Run:
    """Set keys of the pipeline's document, and run the file again. A refusal changes nothing."""
    pipeline, file = pipeline_of(run), input_today(run)
    change_pipeline(pipeline, lambda now: to_data(now.document) | keys)
    return rerun(run, file=file)


# The parts of a run's input are found once, and opened in every job.


def find_run_parts(run: Run, on_progress: Callable[[float], object]) -> FileSet:
    """Sets `file_set_data` and `unpacked` on the run, for the caller to save."""
    member = Choices.of(run).options.over(run.snapshot.document.file_options).member
    with tempfile.NamedTemporaryFile(prefix="unpacked-") as file:
        scratch = cast(BinaryIO, file)
        found = find_parts(input_of(run).sources(), member, run_limits(), scratch, on_progress)
        if any(part.offset is not None for part in found.parts):
            run.unpacked = copy_in(Path(file.name))
    run.file_set_data = msgspec.msgpack.encode(found)
    return found


def sources_of(run: Run) -> list[Source]:
    """One for each of the run's parts."""
    given = input_of(run).sources()
    if not run.file_set_data:  # it has not begun, or is of release 0.1.0
        return given
    found = msgspec.msgpack.decode(run.file_set_data, type=FileSet)
    return found.sources(given, run.unpacked.source() if run.unpacked else None)
