"""A pipeline at one moment: its document, and the exact versions that its rules read."""

import hashlib
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from enrichment.models import LookupVersion
from lookupsite.engine.documents.document import Document, LookupRule, Rule, to_data

_NEWER = ("file_options",)


class UsedVersion(msgspec.Struct, frozen=True):
    lookup_id: str
    lookup: str
    version_id: str
    number: int
    pinned: bool


class Snapshot(msgspec.Struct, frozen=True):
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

    def with_version(self, version: LookupVersion) -> "Snapshot":
        """As it would be with `version` active. Pinned rules stay where they are."""
        versions = [
            replace(used, version_id=version.id, number=version.number)
            if used.lookup_id == version.lookup_id and not used.pinned
            else used
            for used in self.versions
        ]
        return replace(self, versions=versions)

    def with_rules(self, rules: Sequence[Rule]) -> "Snapshot":
        """For checking or trying out those rules, which a bypass would not even compile."""
        return replace(self, document=replace(self.document, rules=list(rules), bypass=False))

    @property
    def fingerprint(self) -> str:
        """Equal for snapshots that give equal results: labels and comments are left out."""
        rules = [self._essence(rule) for rule in self.document.rules if rule.enabled]
        essence = replace(self.document, name="", description="", tags=[], notify=[], rules=rules)
        # Keys that are newer than stored fingerprints count only where they are set.
        data = {key: value for key, value in to_data(essence).items() if value or key not in _NEWER}
        return hashlib.sha256(msgspec.json.encode(data)).hexdigest()

    def _essence(self, rule: Rule) -> Rule:
        if isinstance(rule, LookupRule) and (used := self.version_of(rule)):
            rule = replace(rule, lookup=used.version_id, version=None)
        return replace(rule, name="", description="")
