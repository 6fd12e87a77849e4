"""What a held version would do: each pipeline's latest run is replayed without it and with it."""

from collections.abc import Iterator
from contextlib import closing

import msgspec
from django.db import transaction

from enrichment.models import LookupVersion
from enrichment.models import Status as VersionStatus
from ingestion.insight.comparing import Effect, compare
from ingestion.insight.replay import Replay
from ingestion.models import Impact
from lookupsite.errors import Conflict, Refusal
from lookupsite.jobs.attempt import Attempt
from lookupsite.jobs.models import Status
from lookupsite.jobs.queue import enqueue, progress_of
from rules.engine.document import LookupRule
from rules.engine.plan import compile_plan, enrich_part
from rules.models import Pipeline
from rules.plans import tables_of
from rules.snapshots import Snapshot
from rules.usage import pipelines_following


def impacts_of(version: LookupVersion) -> list[tuple[Pipeline, Impact | None]]:
    """One for each pipeline that follows the lookup and has a run. Missing ones are started."""
    if version.status != VersionStatus.HELD:
        message = f"Only a held version has an impact to show, and this one is {version.status}."
        raise Conflict(message, "not_held")
    found = [(each, _impact(version, each)) for each in pipelines_following(version.lookup)]
    impacts = [impact for _, impact in found if impact]
    reported = progress_of(impact.id for impact in impacts)
    for impact in impacts:
        impact.progress = 1.0 if impact.status == Status.DONE else reported.get(impact.id, 0.0)
    return found


def replay_again(version: LookupVersion) -> None:
    Impact.objects.filter(version=version, status=Status.FAILED).delete()
    impacts_of(version)


def measure(job: Attempt) -> None:
    if (impact := Impact.objects.filter(id=job.subject).first()) is None:
        return
    this = Impact.objects.filter(id=impact.id)
    with job.fenced():
        this.update(status=Status.RUNNING)
    snapshot, replay = Snapshot.loads(impact.saved), Replay.of(impact.run)
    held = impact.version
    # It lacks what has been saved since it was built, which activating it does not undo.
    base = snapshot.with_version(held.parent) if held.is_behind and held.parent else snapshot
    # Not kept plans: a held version may get another table under the same id.
    plans = [compile_plan(s.document, tables_of(s)) for s in (base, snapshot.with_version(held))]
    readings = [(plan, replay.spellings(plan)) for plan in plans]
    effect, rules = Effect(), list(_rules_using(snapshot, held))
    with closing(replay.blocks(replay.top)) as blocks:
        for _, block in blocks:
            before, after = (enrich_part(plan, block, spellings) for plan, spellings in readings)
            compare(effect, before, after, rules)
            job.progress(replay.progress)
    with job.commit():
        this.update(status=Status.DONE, effect=msgspec.to_builtins(effect))


def fail(job: Attempt, refusal: Refusal) -> None:
    Impact.objects.filter(id=job.subject).update(status=Status.FAILED, error=refusal.message)


def _impact(version: LookupVersion, pipeline: Pipeline) -> Impact | None:
    done = pipeline.runs.filter(status=Status.DONE, input__isnull=False)
    if (run := done.defer("saved", "recipe").first()) is None:
        return None
    wanted = {"version": version, "run": run, "fingerprint": pipeline.fingerprint}
    if (impact := Impact.objects.filter(**wanted).first()) is None:
        with transaction.atomic():
            impact, is_new = Impact.objects.get_or_create(
                **wanted, defaults={"saved": pipeline.saved}
            )
            if is_new:
                enqueue("runs.impact", impact.id)
    impact.run = run
    return impact


def _rules_using(snapshot: Snapshot, version: LookupVersion) -> Iterator[int]:
    for position, rule in enumerate(snapshot.document.rules):
        used = snapshot.version_of(rule) if isinstance(rule, LookupRule) else None
        if used and used.lookup_id == version.lookup_id and not used.pinned:
            yield position
