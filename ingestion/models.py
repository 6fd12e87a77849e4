"""Runs and their chunks, fixes, impacts, and watched folders."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import ClassVar, Self

from django.db import models
from django.db.models import F, Q

from enrichment.models import LookupVersion, fold
from lookupsite.engine.formats.compression import EXTENSIONS
from lookupsite.engine.formats.registry import result_choices
from lookupsite.files import store
from lookupsite.files.models import Download, StoredFile
from lookupsite.jobs.models import UNFINISHED, JobStatus
from lookupsite.tenants.models import TenantModel, User
from lookupsite.tenants.scope import ScopedManager, page_url
from rules.models import Pipeline, Snapshot

COMPRESSIONS = [(name, name) for name in EXTENSIONS]


class Work(TenantModel):
    """Something that the workers do."""

    status = models.CharField(max_length=10, choices=JobStatus, default=JobStatus.QUEUED)
    error = models.TextField(blank=True)

    progress = 0.0  # not stored: whoever shows the row asks its jobs

    class Meta:
        abstract = True

    @property
    def unfinished(self) -> bool:
        return self.status in UNFINISHED


class RunQuerySet(models.QuerySet["Run"]):
    def unfinished(self) -> Self:
        return self.filter(status__in=UNFINISHED)

    def with_pipeline(self) -> Self:
        return self.select_related("pipeline").defer("pipeline__saved", "pipeline__served")

    def search(
        self,
        name: str = "",
        pipeline: str = "",
        status: Sequence[str] = (),
        stale: bool | None = None,
    ) -> Self:
        runs = self.with_pipeline().defer("saved", "spec_data", "file_set_data")
        if name:
            runs = runs.filter(folded_name__contains=fold(name))
        if pipeline:
            runs = runs.filter(Q(pipeline=pipeline) | Q(pipeline__folded_name=fold(pipeline)))
        if status:
            runs = runs.filter(status__in=status)
        if stale is not None:
            current = Q(pipeline=None) | Q(fingerprint=F("pipeline__fingerprint"))
            runs = runs.filter(~current if stale else current)
        return runs


RunManager = ScopedManager.from_queryset(RunQuerySet)


class Run(Work):
    """One input, of one part or many, through the rules and versions that a pipeline had."""

    pipeline = models.ForeignKey(Pipeline, models.SET_NULL, null=True, related_name="runs")
    pipeline_name = models.CharField(max_length=200)
    revision = models.PositiveIntegerField(null=True)  # the pipeline's. Release 0.1 kept none.
    fingerprint = models.CharField(max_length=64)
    starter = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    author = models.TextField()
    previous = models.ForeignKey("self", models.SET_NULL, null=True, related_name="reruns")
    as_of = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    as_of_time = models.DateTimeField(null=True)  # what `now` was to that run
    arrival = models.ForeignKey("Arrival", models.SET_NULL, null=True, related_name="runs")

    input = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    file_name = models.TextField()
    folded_name = models.TextField()
    file_size = models.PositiveBigIntegerField()
    options = models.JSONField(default=dict)
    format = models.CharField(max_length=10, choices=result_choices, blank=True)
    raw = models.BooleanField(default=False)
    compression = models.CharField(max_length=10, choices=COMPRESSIONS, blank=True)
    # The tables of an archive, one after another:
    unpacked = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    text_bytes = models.PositiveBigIntegerField(default=0)  # of the copies in unpacked_text.py
    keep = models.BooleanField(default=False)  # its files and details never expire

    error_code = models.CharField(max_length=40, blank=True)
    chunk_count = models.PositiveIntegerField(default=0)
    chunks_done = models.PositiveIntegerField(default=0)  # in this pass over the input
    pass_count = models.PositiveIntegerField(default=1)
    passes_done = models.PositiveIntegerField(default=0)
    finished_at = models.DateTimeField(null=True)

    rows_in = models.PositiveBigIntegerField(default=0)
    rows_added = models.PositiveBigIntegerField(default=0)  # by splits
    rows_out = models.PositiveBigIntegerField(default=0)
    rows_dropped = models.PositiveBigIntegerField(default=0)
    rows_rejected = models.PositiveBigIntegerField(default=0)
    match_rate = models.FloatField(null=True)  # over all its lookup rules
    mapped = models.JSONField(default=list)  # [field, share] for each field that a lookup writes
    mapped_by = models.TextField(blank=True)  # the weight, or empty for rows
    output = models.ForeignKey(Download, models.SET_NULL, null=True, related_name="+")
    rejects = models.ForeignKey(Download, models.SET_NULL, null=True, related_name="+")
    delivered_to = models.TextField(blank=True)

    # The long columns come last, where a list never has to read them.
    notices = models.JSONField(default=list)
    rules = models.JSONField(default=list)
    part_rows = models.JSONField(default=list)  # [name, rows] for each part
    file_set_data = models.BinaryField(default=bytes)  # a FileSet, once the run has begun
    spec_data = models.BinaryField(default=bytes)  # a RunSpec, once the run has begun
    saved = models.TextField()  # a Snapshot

    objects: ClassVar["RunManager[Self]"] = RunManager()

    class Meta:
        ordering = ["-created_at", "id"]
        indexes = [
            models.Index(fields=["tenant", "-created_at", "id"]),
            models.Index(fields=["pipeline", "status", "-created_at"]),
        ]

    def __str__(self) -> str:
        return self.file_name

    def get_absolute_url(self) -> str:
        return page_url("ingestion:detail", self.id)

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot.loads(self.saved)

    @property
    def now(self) -> datetime:
        """The moment that its rules take for the present."""
        return self.as_of_time or self.created_at

    @property
    def parts(self) -> list[dict[str, object]]:
        """Known once it is done. Release 0.1.0 stored none, and had only one."""
        only = [(self.file_name, self.rows_in)] * (self.status == JobStatus.DONE)
        return [{"name": name, "rows": rows} for name, rows in self.part_rows or only]

    @property
    def has_summary(self) -> bool:
        return self.status == JobStatus.DONE and self.input_id is not None  # they expire together

    @property
    def stale(self) -> bool:
        return self.pipeline is not None and self.pipeline.fingerprint != self.fingerprint

    @property
    def least_mapped(self) -> list[tuple[str, float]]:
        return sorted(((field, share) for field, share in self.mapped), key=lambda pair: pair[1])

    @property
    def pipeline_label(self) -> str:
        return self.pipeline.name if self.pipeline else self.pipeline_name

    @property
    def folder(self) -> str:
        return store.folder("runs", self.id)

    @property
    def serial(self) -> str:
        """For the jobs that can finish it. Runs that write the same result take turns."""
        if self.arrival is None:
            return self.id
        place = f"{self.arrival.watch.destination} {self.arrival.address}"
        return hashlib.sha256(place.encode()).hexdigest()


class Chunk(TenantModel):
    """A stretch of a run's input. It has a report once an attempt at it has won."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="chunks", db_index=False)
    index = models.PositiveIntegerField()
    done = models.BooleanField(default=False)
    faulty = models.BooleanField(default=False)
    output_key = models.TextField(blank=True)
    output_size = models.PositiveBigIntegerField(default=0)
    rejects_key = models.TextField(blank=True)
    assignment = models.BinaryField()
    report = models.BinaryField(default=bytes)

    class Meta:
        ordering = ["index"]
        constraints = [models.UniqueConstraint("run", "index", name="one_chunk_at_an_index")]


class RunSummary(TenantModel):
    """The whole summary of a finished run, with the values that it missed."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="+")
    summary = models.BinaryField()


class RunTotals(TenantModel):
    """They stay when the run's files go, so that a later month can be compared with them."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="+")
    totals = models.BinaryField()  # StoredTotals


class FixReview(models.TextChoices):
    WAITING = "waiting"
    TURNED_DOWN = "turned_down"


class Fix(Work):
    """Rows for a run's unmatched values: they become a version, and then the file runs again."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="fixes")
    position = models.PositiveIntegerField()  # of the rule
    version = models.ForeignKey(LookupVersion, models.SET_NULL, null=True, related_name="+")
    rerun = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    rows = models.PositiveIntegerField()
    review = models.CharField(max_length=12, choices=FixReview, blank=True)  # of a held version
    typed = models.JSONField(default=dict)  # so that the form can come back if the version fails


class Impact(Work):
    """What a held version would do to the records of one run."""

    version = models.ForeignKey(LookupVersion, models.CASCADE, related_name="+", db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    fingerprint = models.CharField(max_length=64)  # of the pipeline, when it was replayed
    effect = models.JSONField(null=True)
    saved = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint("version", "run", "fingerprint", name="one_impact_of_a_version")
        ]


class Watch(TenantModel):
    """A bucket prefix whose objects are put through a pipeline as they arrive."""

    pipeline = models.ForeignKey(Pipeline, models.CASCADE, related_name="watches")
    source = models.TextField()
    destination = models.TextField()
    format = models.CharField(max_length=10, choices=result_choices, blank=True)
    compression = models.CharField(max_length=10, choices=COMPRESSIONS, blank=True)
    since = models.DateTimeField(null=True)  # objects older than this are passed over
    owner = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    checked_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)  # of the last check

    class Meta:
        ordering = ["created_at"]
        verbose_name_plural = "watches"

    def __str__(self) -> str:
        return self.source

    def get_absolute_url(self) -> str:
        return page_url("ingestion:watch", self.id)

    @cached_property
    def problem(self) -> str:
        """Why its destination is not up to date: the last check failed, or a run did."""
        failed = self.arrivals.filter(is_latest=True).exclude(error="").order_by("-created_at")
        if self.error or (newest := failed.first()) is None:
            return self.error
        others = failed.count() - 1
        more = f" The runs of {others:,} more failed too." * bool(others)
        return f"The run of {newest.name} failed. {newest.error}{more}"


class Arrival(TenantModel):
    """An object that a watch has seen, or a delivery of an export.

    It outlives its runs, so that none is run twice.
    """

    watch = models.ForeignKey(Watch, models.CASCADE, related_name="arrivals")
    address = models.TextField()  # of the object, or of the delivery's period with a slash
    etag = models.TextField()  # of a delivery, a hash over those of its files
    checksum = models.TextField(blank=True)  # of the object's bytes, if the bucket keeps one
    manifest = models.TextField(blank=True)  # its address
    manifest_state = models.TextField(blank=True)  # its ETag and time
    is_latest = models.BooleanField(default=True)  # at its address
    result_address = models.TextField(blank=True)
    error = models.TextField(blank=True)  # of its last run
    error_code = models.CharField(max_length=40, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                "watch", "address", condition=Q(is_latest=True), name="one_latest_arrival"
            )
        ]

    @property
    def name(self) -> str:
        """Its address within the watched folder."""
        within = self.address.removeprefix(self.watch.source).rstrip("/")
        is_within = within and self.address.startswith(self.watch.source)
        return within if is_within else self.address.rstrip("/").rpartition("/")[2]

    @property
    def run(self) -> Run | None:
        """Its last, unless that has been deleted."""
        return next(iter(self.runs.all()), None)

    @property
    def status(self) -> str:
        if self.run:
            return self.run.status
        if self.error:
            return JobStatus.FAILED
        return JobStatus.DONE if self.result_address else JobStatus.CANCELLED


class DeliveredFile(TenantModel):
    """An object that a watch has written, or is about to.

    It outlives its run and its watch, so that a result in another format can still replace it.
    """

    address = models.TextField()
    source = models.TextField()  # its arrival's address
    may_exist = models.BooleanField(default=False)  # until then, its name is only reserved

    class Meta:
        constraints = [models.UniqueConstraint("tenant", "address", name="one_delivered_file")]
