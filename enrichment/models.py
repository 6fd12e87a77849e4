import unicodedata
from datetime import datetime, timedelta
from typing import Any, ClassVar, Self

import msgspec
from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.names import free_name
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.files.models import Download, StoredFile
from lookupsite.files.secret_headers import header_names
from lookupsite.files.web_addresses import is_url
from lookupsite.jobs.models import JobStatus as JobStatus
from lookupsite.tenants.models import TenantModel
from lookupsite.tenants.scope import ScopedManager, page_url

NAME_LENGTH = 200
TAG_LENGTH = 60


def fold(name: str) -> str:
    """The form in which names are the same whatever their case. SQLite folds only ASCII."""
    return unicodedata.normalize("NFC", name.strip().casefold())


class VersionStatus(models.TextChoices):
    PROCESSING = "processing"
    ACTIVE = "active"
    PREVIOUS = "previous"
    HELD = "held"
    FAILED = "failed"


BUILT = (VersionStatus.ACTIVE, VersionStatus.PREVIOUS, VersionStatus.HELD)
NOTES = {
    "identical_rows": "Copies of a row, left out",
    "repeated_keys": "Rows with a repeated key, left out",
    "empty_keys": "Rows with an empty key",
    "skipped_lines": "Lines skipped",
    "blank_lines": "Of those, blank lines among the rows",
    "comment_lines": "Of those, comments among the rows",
    "repeated_headers": "Of those, repeats of the header",
    "footer_lines": "Of those, totals or notes at the end",
    "kept_total": "Rows named like a total, kept",
    "kept_headers": "Rows of the columns' own names, kept",
    "kept_units": "Rows that look like units, kept",
    "merged_numbers": "Rows that took a number from a merged cell",
    "short_rows": "Rows with too few cells, padded",
    "other_files": "Other files in the archive, passed over",
}


class Tag(TenantModel):
    name = models.CharField(max_length=TAG_LENGTH)
    folded_name = models.TextField(editable=False)

    class Meta:
        ordering = ["folded_name"]
        constraints = [models.UniqueConstraint("tenant", "folded_name", name="one_tag_name")]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.folded_name = fold(self.name)
        super().save(*args, **kwargs)


class LookupQuerySet(models.QuerySet["Lookup"]):
    def present(self) -> Self:
        return self.filter(removed_at=None)

    def removed(self) -> Self:
        return self.exclude(removed_at=None)

    def for_listing(self) -> Self:
        """Each lookup also gets `held`: its held versions, the newest first."""
        held = LookupVersion.objects.filter(status=VersionStatus.HELD).only("lookup", "number")
        return (
            self.select_related("active", "latest")
            .defer("active__spec_data", "latest__spec_data")
            .prefetch_related("tags", models.Prefetch("versions", held, to_attr="held"))
        )


LookupManager = ScopedManager.from_queryset(LookupQuerySet)


class Lookup(TenantModel):
    name = models.CharField(max_length=NAME_LENGTH)
    folded_name = models.TextField(editable=False)
    description = models.TextField(blank=True)
    tags = models.ManyToManyField(Tag, blank=True, related_name="lookups")
    active = models.ForeignKey("LookupVersion", models.SET_NULL, null=True, related_name="+")
    latest = models.ForeignKey("LookupVersion", models.SET_NULL, null=True, related_name="+")
    file_options = models.JSONField(default=dict, editable=False)  # as chosen for earlier files
    last_number = models.PositiveIntegerField(default=0)  # a discarded number is not used again
    review = models.BooleanField(default=False)  # each change waits for a second member
    updated_at = models.DateTimeField(default=timezone.now)
    activated_at = models.DateTimeField(null=True, editable=False)  # at least a second apart
    compacted_at = models.DateTimeField(null=True, editable=False)
    removed_at = models.DateTimeField(null=True)

    objects: ClassVar["LookupManager[Self]"] = LookupManager()

    class Meta:
        ordering = ["folded_name", "id"]
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "folded_name"],
                condition=models.Q(removed_at=None),
                name="one_lookup_name",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.folded_name = fold(self.name)
        super().save(*args, **kwargs)

    def get_absolute_url(self) -> str:
        return page_url("enrichment:detail", self.id)

    def line_to(self, version_id: str | None) -> list[str]:
        """The ids of that version and of those that it was built on, oldest first."""
        parents, line = dict(self.versions.values_list("id", "parent")), []
        while version_id:
            line.append(version_id)
            version_id = parents.pop(version_id, None)
        return line[::-1]

    def locked(self) -> "Lookup":
        """This row afresh, held against other changes until the transaction ends."""
        lookup: Lookup = Lookup.objects.select_for_update(no_key=True).get(id=self.id)
        return lookup

    @property
    def current(self) -> "LookupVersion":
        """The active version or, until there is one, the latest attempt."""
        version = self.active or self.latest
        assert version is not None
        return version

    @property
    def key(self) -> list[str]:
        return list(self.current.key)

    @property
    def status(self) -> str:
        latest = self.latest.status if self.latest else VersionStatus.PROCESSING
        return str(VersionStatus.ACTIVE if latest == VersionStatus.PREVIOUS else latest)

    @property
    def usual_options(self) -> FileOptions:
        return FileOptions(**self.file_options)

    @property
    def purged_at(self) -> datetime | None:
        return self.removed_at and self.removed_at + timedelta(days=settings.REMOVED_LOOKUP_DAYS)


class LookupVersion(TenantModel):
    """Once it has been active, only its status changes."""

    lookup = models.ForeignKey(Lookup, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    status = models.CharField(
        max_length=10, choices=VersionStatus, default=VersionStatus.PROCESSING
    )
    activating = models.BooleanField(default=False)  # a worker is building its indexes
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    author = models.TextField()
    contributors = models.JSONField(default=list)  # members' addresses: they cannot approve it
    approved_by = models.TextField(blank=True)
    comment = models.TextField(blank=True)  # that came with the approval
    description = models.TextField(blank=True)
    file = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    spec_data = models.JSONField(default=dict)

    key = models.JSONField(default=list)
    duplicates = models.CharField(max_length=5, blank=True)
    empty_values = models.JSONField(default=list)
    columns = models.JSONField(default=list)
    rows = models.PositiveBigIntegerField(null=True)
    size = models.PositiveBigIntegerField(null=True)  # of its cells, in bytes
    stored_bytes = models.PositiveBigIntegerField(null=True)  # of its files, when last measured
    table_key = models.TextField(blank=True)
    needs_bom = models.BooleanField(default=False)  # it came from a program that expects one
    rekeyed = models.JSONField(default=list)  # for each row whose key was edited: before and after
    notes = models.JSONField(default=dict)  # counts of what was left out or is unusual
    error = models.TextField(blank=True)
    fault = models.JSONField(default=dict)  # the error's code and details

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint("lookup", "number", name="one_version_number")]

    def __str__(self) -> str:
        return f"{self.lookup.name}, version {self.number}"

    def get_absolute_url(self) -> str:
        return page_url("enrichment:version", self.lookup_id, self.number)

    @property
    def spec(self) -> ImportSpec:
        return msgspec.convert(self.spec_data, ImportSpec)

    @property
    def is_behind(self) -> bool:
        """Whether it is a held merge or edit, and another version has become active since."""
        is_held = self.status == VersionStatus.HELD
        return is_held and self.parent_id != self.lookup.active_id and self.spec.is_partial

    @property
    def overtaken_by(self) -> "LookupVersion | None":
        """For a failed version: a later one that fixes it, or that fixing it would replace."""
        later = self.lookup.versions.filter(number__gt=self.number).exclude(
            status=VersionStatus.FAILED
        )
        if self.spec.is_partial:
            same = Q(spec_data__retry_of=self.spec.retry_of or self.number)
            later = later.filter(same | Q(file=self.file_id) if self.file_id else same)
        return later.last()

    @property
    def names(self) -> list[str]:
        return [column["name"] for column in self.columns]

    @property
    def made_by(self) -> set[str]:
        return {self.author, *self.contributors}

    @property
    def column_ids(self) -> dict[str, str]:
        """By name. A column keeps its id through renames. As a rule, that is its first name."""
        return {column["name"]: column.get("id", column["name"]) for column in self.columns}

    def renames_to(self, other: "LookupVersion") -> dict[str, str]:
        """The names that its columns have in `other`, where those differ."""
        theirs = {id: name for name, id in other.column_ids.items()}
        return {
            name: theirs[id] for name, id in self.column_ids.items() if theirs.get(id, name) != name
        }

    def names_like(self, other: "LookupVersion") -> dict[str, str]:
        """`renames_to`, with a spare name for each column whose own one would then be taken."""
        renames, names = self.renames_to(other), self.names
        in_the_way = [name for name in renames.values() if name in names and name not in renames]
        return renames | {name: free_name(name, {*names, *other.names}) for name in in_the_way}

    @property
    def is_built(self) -> bool:
        return self.status in BUILT

    @property
    def notes_in_words(self) -> list[str]:
        return [
            f"{said}: {self.notes[name]:,}" for name, said in NOTES.items() if name in self.notes
        ]


class ReadLink(TenantModel):
    """A secret address of a lookup's current CSV. Only a digest of the secret is kept."""

    lookup = models.ForeignKey(Lookup, models.CASCADE, related_name="links")
    name = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    ending = models.CharField(max_length=4, editable=False)
    author = models.TextField()
    last_used_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["-created_at", "id"]

    def __str__(self) -> str:
        return self.name or f"…{self.ending}"


class Export(TenantModel):
    version = models.ForeignKey(LookupVersion, models.CASCADE, related_name="+")
    raw = models.BooleanField(default=False)
    notify = models.JSONField(default=list)
    status = models.CharField(max_length=10, choices=JobStatus, default=JobStatus.QUEUED)
    error = models.TextField(blank=True)
    download = models.ForeignKey(Download, models.SET_NULL, null=True, related_name="+")
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-created_at", "id"]

    def __str__(self) -> str:
        return f"Export of {self.version}"

    def get_absolute_url(self) -> str:
        return self.version.get_absolute_url()


class Refresh(TenantModel):
    """A URL, or a place in a bucket, that gives a lookup a new version whenever it has changed."""

    lookup = models.OneToOneField(Lookup, models.CASCADE, related_name="+")
    address = models.TextField()
    minutes = models.PositiveIntegerField()
    spec_data = models.JSONField(default=dict)
    owner = models.EmailField(blank=True)  # who is mailed, besides the tenant's admins
    headers = models.TextField(blank=True, editable=False)  # encrypted
    etag = models.TextField(blank=True)
    modified = models.TextField(blank=True)  # as the server's Last-Modified said
    digest = models.CharField(max_length=64, blank=True)  # of the content that was last seen
    version = models.ForeignKey(LookupVersion, models.SET_NULL, null=True, related_name="+")
    changed_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)
    checked_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "refreshes"

    def __str__(self) -> str:
        """A URL's query is left out, since it may hold a key."""
        return self.address.partition("?")[0] if is_url(self.address) else self.address

    def next_check(self) -> datetime:
        return timezone.now() + timedelta(minutes=self.minutes)

    @property
    def header_names(self) -> list[str]:
        return header_names(self.headers)

    @property
    def failure(self) -> str:
        """Why the last check failed, or why what it last brought is not in use."""
        made = self.version
        if self.error or made is None:
            return self.error
        reason = made.error or made.fault.get("reason")
        is_unused = made.status in (VersionStatus.FAILED, VersionStatus.HELD)
        return f"Version {made.number} is not in use. {reason}" if is_unused and reason else ""

    @property
    def spec(self) -> ImportSpec:
        return msgspec.convert(self.spec_data, ImportSpec)
