"""Starting the runs of a watched folder's new objects and deliveries."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from django.utils import timezone

from ingestion.models import Arrival, Run, Watch
from ingestion.services.runs import Choices, start_run
from lookupsite.engine.formats.file_sets import files_of_delivery, is_hidden
from lookupsite.engine.formats.manifests import (
    Manifest,
    current_manifests,
    is_export_part,
    is_manifest_name,
)
from lookupsite.errors import Refusal
from lookupsite.files.buckets import BucketObject, bucket_file, checksum_of, list_objects
from lookupsite.files.models import StoredFile
from lookupsite.files.sets import awaits_manifest, delivery_set, manifest_of, objects_in
from lookupsite.jobs.attempts import Attempt
from lookupsite.tenants.scope import acting

MOST_AT_ONCE = 50  # unfinished runs of one watch; other objects wait for a later check
_UNREAD = ("changed", "archived", "missing")  # a run that failed so has not seen its input


@dataclass
class _Check:
    attempt: Attempt
    watch: Watch
    objects: dict[str, BucketObject]
    latest: Mapping[str, Arrival]  # by address
    faults: list[Refusal] = field(default_factory=list)

    def manifests(self) -> list[Manifest]:
        found, unknown = [], set()
        for path in filter(is_manifest_name, self.objects):
            if not is_hidden(path.removeprefix(self.watch.source).rpartition("/")[0]):
                try:
                    found.append(manifest_of(self.objects[path]))
                except Refusal as refusal:
                    self.faults.append(refusal)
                    unknown.add(Manifest(path).period)
        # An earlier delivery must not stand in for one whose manifest cannot be read.
        known = (each for each in found if each and each.period not in unknown)
        return current_manifests(known, lambda path: self.objects[path].modified.timestamp())

    def new_objects(self) -> Iterator[tuple[str, Callable[[], bool]]]:
        for path, found in self.objects.items():
            seen = self.latest.get(path)
            is_seen = seen and seen.etag == found.etag and seen.error_code not in _UNREAD
            is_table = not is_hidden(path.removeprefix(self.watch.source))
            waits = is_export_part(path) or (is_manifest_name(path) and self.faults)
            if is_table and not (is_seen or waits or self._is_old(found)):
                yield path, partial(self._run_object, path)

    def run_delivery(self, manifest: Manifest) -> bool:
        """Whether it is new and whole, and so was started."""
        itself, seen = self.objects[manifest.path], self.latest.get(f"{manifest.period}/")
        state = f"{itself.etag} {itself.modified.isoformat()}"
        is_same = seen and (seen.manifest, seen.manifest_state) == (manifest.path, state)
        if self._is_old(itself) or (seen and is_same and not seen.error):
            return False
        is_near = manifest.data_folder.startswith(self.watch.source)
        objects = self.objects if is_near else objects_in(manifest.data_folder)
        parts = [objects[path] for path in files_of_delivery(manifest, objects)[1:]]
        etags = repr([itself.etag, *((part.address, part.etag) for part in parts)])
        etag = hashlib.sha256(etags.encode()).hexdigest()
        if seen and seen.etag == etag and seen.error_code not in _UNREAD:
            return False
        is_completed = seen and is_same and seen.error_code == "missing_part"
        if not is_completed and awaits_manifest(manifest, itself, parts):
            return False
        for part in parts if seen and seen.error_code == "archived" else ():
            bucket_file(part.address)  # refuses one that is still archived
        file = delivery_set(manifest, itself, parts)
        self._start(file, f"{manifest.period}/", etag, manifest=manifest.path, manifest_state=state)
        return True

    def _run_object(self, address: str) -> bool:
        """Whether it has new bytes, and so was started."""
        found, seen = self.objects[address], self.latest.get(address)
        checksum = checksum_of(found)
        if seen and checksum and seen.checksum == checksum and seen.error_code not in _UNREAD:
            with self.attempt.fenced():  # its runs can go on reading it
                StoredFile.objects.filter(address=address, etag=seen.etag).update(etag=found.etag)
                self.watch.arrivals.filter(id=seen.id).update(etag=found.etag)
            return False
        file = bucket_file(address)
        self._start(file, address, file.etag, checksum=checksum if file.etag == found.etag else "")
        return True

    def _start(self, file: StoredFile, address: str, etag: str, **more: str) -> None:
        watch = self.watch
        with acting(watch.tenant, name="Bucket watch"), self.attempt.fenced():
            watch.arrivals.filter(address=address, is_latest=True).update(is_latest=False)
            arrival = watch.arrivals.create(address=address, etag=etag, **more)
            choices = Choices(format=watch.format, compression=watch.compression)
            start_run(watch.pipeline, file, choices, arrival=arrival)

    def _is_old(self, found: BucketObject) -> bool:
        return self.watch.since is not None and found.modified < self.watch.since


def run_new_objects(attempt: Attempt, watch: Watch) -> None:
    """In a folder with manifests, only whole deliveries are run."""
    latest = {each.address: each for each in watch.arrivals.filter(is_latest=True)}
    objects = {each.address: each for each in list_objects(watch.source)}
    check = _Check(attempt, watch, objects, latest)
    manifests = check.manifests()
    deliveries = [(f"{each.period}/", partial(check.run_delivery, each)) for each in manifests]
    under_way = Run.objects.unfinished().filter(arrival__watch=watch)
    # One run of an address at a time, so that the earlier can never write its result last.
    busy = list(under_way.values_list("arrival__address", flat=True))
    for address, start in deliveries or check.new_objects():
        if len(busy) >= MOST_AT_ONCE:
            break
        try:
            if address not in busy and start():
                busy.append(address)
        except Refusal as refusal:  # one bad object must not hold up the others
            check.faults.append(refusal)
    present = dict(deliveries) or objects
    gone = [each.id for each in latest.values() if each.error and each.address not in present]
    watch.arrivals.filter(id__in=gone).update(error="")
    if faults := [each for each in check.faults if each.code != "changed"]:
        raise faults[0]
    Watch.objects.filter(id=watch.id).update(checked_at=timezone.now(), error="")


def note_outcome(run: Run) -> None:
    """A watch shows the failure of an arrival until one of its runs succeeds."""
    Arrival.objects.filter(id=run.arrival_id or "").update(
        error=run.error, error_code=run.error_code
    )
