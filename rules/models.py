import hashlib
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import msgspec
from django.db import models
from django.db.models import Q
from django.utils import timezone
from msgspec.structs import replace

from enrichment.models import Lookup, LookupVersion, Tag, fold
from enrichment.services.tags import with_all_tags
from lookupsite.engine.documents.document import (
    BaseRule,
    Document,
    LookupRule,
    to_data,
    without_defaults,
)
from lookupsite.engine.names import quoted, suggest_name
from lookupsite.errors import Conflict, Missing, Refusal
from lookupsite.files.secret_headers import header_names
from lookupsite.tenants.models import TenantModel
from lookupsite.tenants.scope import ScopedManager, page_url

# The keys that release 0.1.0's fingerprints hold even where they are unset. Any later key counts
# only where it is set, so adding one changes no stored fingerprint.
_FIRST_KEYS = {
    "document": "name description tags notify bypass when date_order decimal empty_values aliases "
    "weight remove_fields rules",
    "rule": "type name description enabled when",
    "lookup": "lookup version match pick output",
    "extract": "from json_key pattern field default write",
    "set": "field value write",
}


class UsedVersion(msgspec.Struct, frozen=True):
    lookup_id: str
    lookup: str
    version_id: str
    number: int
    pinned: bool


class Snapshot(msgspec.Struct, frozen=True):
    """A pipeline at one moment: its document, and the exact versions that its rules read."""

    document: Document
    versions: list[UsedVersion] = []

    @classmethod
    def loads(cls, text: str) -> "Snapshot":
        return msgspec.json.decode(text, type=cls)

    def dumps(self) -> str:
        return msgspec.json.encode(self).decode()

    def version_of(self, rule: LookupRule) -> UsedVersion | None:
        """None for a rule that is off, or whose lookup was removed."""
        for used in self.versions:
            if used.lookup == rule.lookup and rule.version == (
                used.number if used.pinned else None
            ):
                return used
        return None

    def with_version(
        self, version: LookupVersion, before: LookupVersion | None = None
    ) -> "Snapshot":
        """As it would be with `version` active. Pinned rules stay where they are.

        The others follow renamed columns. One that is off has no version, so it is at `before`.
        """
        name = version.lookup.name
        for used in self.versions:
            if used.lookup_id == version.lookup_id and not used.pinned:
                name, before = used.lookup, LookupVersion.objects.filter(id=used.version_id).first()
        renames = before.renames_to(version) if before and before.id != version.id else {}
        rules = [
            rule.with_columns_renamed(renames)
            if renames
            and isinstance(rule, LookupRule)
            and (rule.lookup, rule.version) == (name, None)
            else rule
            for rule in self.document.rules
        ]
        versions = [
            replace(used, version_id=version.id, number=version.number)
            if used.lookup_id == version.lookup_id and not used.pinned
            else used
            for used in self.versions
        ]
        return Snapshot(replace(self.document, rules=rules), versions)

    def with_rules(self, rules: Sequence[BaseRule]) -> "Snapshot":
        """For checking or trying out those rules, which a bypass would not even compile."""
        return replace(self, document=replace(self.document, rules=list(rules), bypass=False))

    @property
    def fingerprint(self) -> str:
        """Equal for snapshots that give equal results: labels and comments are left out."""
        rules = [self._essence(rule) for rule in self.document.rules if rule.enabled]
        essence = replace(self.document, name="", description="", tags=[], notify=[], rules=rules)
        data = _counted_keys(essence, "document")
        data["rules"] = [_counted_keys(rule, "rule", rule.type) for rule in rules]
        return hashlib.sha256(msgspec.json.encode(data)).hexdigest()

    def _essence(self, rule: BaseRule) -> BaseRule:
        if isinstance(rule, LookupRule) and (used := self.version_of(rule)):
            rule = replace(rule, lookup=used.version_id, version=None)
        return replace(rule, name="", description="")


class PipelineQuerySet(models.QuerySet["Pipeline"]):
    def named(self, name: str) -> "Pipeline | None":
        return self.filter(folded_name=fold(name)).first()

    def find(self, name: str) -> "Pipeline":
        """By its name in any case, or by its id."""
        if pipeline := self.filter(Q(folded_name=fold(name)) | Q(id=name)).first():
            return pipeline
        nearest = suggest_name(name, list(self.values_list("name", flat=True)))
        fix = nearest or "Make one with `lookupsite apply_pipeline FILE`, or in the pages."
        raise Refusal(f"There is no pipeline {quoted(name)}. {fix}", "unknown_pipeline")

    def search(self, name: str = "", tags: Sequence[str] = (), paused: bool | None = None) -> Self:
        found = with_all_tags(self.filter(folded_name__contains=fold(name)), tags)
        running = Q(paused_by="", broken="")
        return found if paused is None else found.filter(~running if paused else running)


PipelineManager = ScopedManager.from_queryset(PipelineQuerySet)


class Pipeline(TenantModel):
    """The document is kept whole in one column, so one read never sees half of a save."""

    name = models.CharField(max_length=200)
    folded_name = models.TextField(editable=False)
    description = models.TextField(blank=True)
    tags = models.ManyToManyField(Tag, related_name="pipelines", blank=True)
    saved = models.TextField(editable=False)  # a Snapshot
    served = models.TextField(editable=False)  # what events use: `saved`, once that is indexed
    rule_ids = models.JSONField(default=list, editable=False)  # of `saved`'s rules, in order
    bypass = models.BooleanField(default=False, editable=False)  # as in `saved`, for lists
    fingerprint = models.CharField(max_length=64, editable=False)
    revision = models.PositiveIntegerField(default=0, editable=False)
    preparing = models.BooleanField(default=False, editable=False)
    preparing_error = models.TextField(blank=True, editable=False)
    paused_by = models.TextField(blank=True, editable=False)
    broken = models.TextField(blank=True, editable=False)  # what a removed lookup left undone
    updated_at = models.DateTimeField(default=timezone.now, editable=False)

    objects: ClassVar["PipelineManager[Self]"] = PipelineManager()

    class Meta:
        ordering = ["folded_name"]
        constraints = [models.UniqueConstraint("tenant", "folded_name", name="one_pipeline_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return page_url("rules:detail", self.id)

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot.loads(self.saved)

    @property
    def document(self) -> Document:
        return self.snapshot.document

    @property
    def paused(self) -> bool:
        return bool(self.broken or self.paused_by)

    @property
    def paused_reason(self) -> str:
        if self.paused_by and not self.broken:
            return f"{self.paused_by} paused it. Resume it to use it again."
        return self.broken

    def position_of(self, rule_id: str) -> int:
        if rule_id not in self.rule_ids:
            raise Missing("Somebody has deleted that rule.", "rule_deleted")
        return int(self.rule_ids.index(rule_id))

    def refuse_if_paused(self) -> None:
        if self.paused:
            message = f"The pipeline {quoted(self.name)} is paused. {self.paused_reason}"
            raise Conflict(message, "paused")

    def take_snapshot(self) -> Snapshot:
        """What a run that starts now uses."""
        self.refresh_from_db()
        self.refuse_if_paused()
        return self.snapshot

    def adopt(self, snapshot: Snapshot) -> None:
        """Make `snapshot` the saved one. Events get it too, unless it waits for an index."""
        self.saved, self.fingerprint = snapshot.dumps(), snapshot.fingerprint
        self.bypass = snapshot.document.bypass
        if not self.preparing:
            self.served = self.saved
        stranded = [r for r in snapshot.document.lookup_rules if not snapshot.version_of(r)]
        self.broken = _why_broken(stranded)


class KeyChange(msgspec.Struct, frozen=True):
    """The values are YAML, or empty where the key is not set."""

    key: str
    before: str
    after: str


class Change(msgspec.Struct, frozen=True):
    action: str
    rule: str | None  # its name, or None for the pipeline's settings
    keys: list[KeyChange] = []


class Revision(TenantModel):
    """One save of a pipeline.

    Its changes are stored, since a document also follows its lookups' renames between saves.
    """

    pipeline = models.ForeignKey(Pipeline, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    author = models.TextField(blank=True)
    summary = models.TextField()
    lookup_ids = models.JSONField(default=list)  # one for each rule, or null
    column_ids = models.JSONField(default=dict)  # of each of those lookups, by its id
    changes_data = models.TextField()
    document_data = models.TextField()

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint("pipeline", "number", name="one_revision_number")]

    @property
    def document(self) -> Document:
        return msgspec.json.decode(self.document_data, type=Document)

    @property
    def changes(self) -> list[Change]:
        return msgspec.json.decode(self.changes_data, type=list[Change])


class Rule(TenantModel):
    """Ties a rule of the document to its lookup, through renames and removals."""

    pipeline = models.ForeignKey(Pipeline, models.CASCADE, related_name="rules")
    position = models.PositiveIntegerField()
    name = models.CharField(max_length=200)
    type = models.CharField(max_length=20)
    enabled = models.BooleanField()
    lookup = models.ForeignKey(Lookup, models.SET_NULL, null=True, related_name="rules")
    pinned_version = models.PositiveIntegerField(null=True)
    preparing = models.BooleanField(default=False)

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return self.name


class Sample(TenantModel):
    """What a pipeline has learnt about its input: field names, and records to preview rules on."""

    pipeline = models.OneToOneField(Pipeline, models.CASCADE, related_name="+")
    origin = models.TextField()
    fields = models.JSONField(default=list)
    records = models.BinaryField()
    size = models.PositiveIntegerField(default=0)
    updated_at = models.DateTimeField(auto_now=True)


class Usage(TenantModel):
    """Records enriched on one day. They still count after their pipeline is deleted."""

    pipeline_id = models.CharField(max_length=20)
    day = models.DateField()
    records = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint("tenant", "day", "pipeline_id", name="one_usage")]


def _counted_keys(part: Any, *kinds: str) -> dict[str, Any]:
    counted = " ".join(_FIRST_KEYS.get(kind, "") for kind in kinds).split()
    counted += without_defaults(part)
    return {key: value for key, value in to_data(part).items() if key in counted}


class RuleUsage(TenantModel):
    """What the rule of that name found on one day."""

    usage = models.ForeignKey(Usage, models.CASCADE, related_name="+")
    name = models.CharField(max_length=200)
    matched = models.PositiveBigIntegerField()
    unmatched = models.PositiveBigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint("usage", "name", name="one_rule_usage")]


class DestinationFormat(models.TextChoices):
    JSONL = "jsonl", "JSON Lines"
    JSON = "json", "A JSON array"
    HEC = "hec", "Splunk HEC"


class Destination(TenantModel):
    """Where a pipeline forwards events. It is no part of the document, which is shared freely."""

    pipeline = models.OneToOneField(Pipeline, models.CASCADE, related_name="+")
    url = models.TextField()
    format = models.CharField(max_length=10, choices=DestinationFormat)
    headers = models.TextField(blank=True)  # encrypted

    @property
    def header_names(self) -> list[str]:
        return header_names(self.headers)


def _why_broken(stranded: Sequence[LookupRule]) -> str:
    if not stranded:
        return ""
    causes = [
        f"The rule {quoted(rule.name, 200)} uses the lookup {quoted(rule.lookup, 200)}, "
        "which was removed."
        for rule in stranded[:10]
    ]
    return " ".join([*causes, "Restore the lookup, or fix, switch off or delete the rule."])
