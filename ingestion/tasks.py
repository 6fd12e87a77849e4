"""The jobs of runs, fixes, impacts and watches."""

from datetime import timedelta

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from enrichment.models import VersionStatus
from enrichment.services.versions import withdraw_version
from ingestion.models import Fix, Impact, Run, RunSummary, Watch
from ingestion.services import completion, execution, unpacked_text
from ingestion.services.arrivals import run_new_objects
from ingestion.services.held_fixes import wait_for_review
from ingestion.services.impact import effect_of
from ingestion.services.runs import input_today, reopen, rerun
from ingestion.services.watches import queue_check
from lookupsite.engine.names import quoted
from lookupsite.errors import Conflict, Refusal
from lookupsite.files import store
from lookupsite.jobs.attempts import Attempt
from lookupsite.jobs.models import UNFINISHED, JobStatus
from lookupsite.jobs.registry import job, periodic
from lookupsite.mail.services import absolute_url, notify
from lookupsite.tenants.scope import acting, page_url


@job("runs.begin")
def begin_run(attempt: Attempt) -> None:
    if run := _unfinished_run(attempt):
        execution.begin(attempt, run)


@job("runs.chunk")
def do_chunk(attempt: Attempt) -> None:
    if run := _unfinished_run(attempt):
        execution.do_chunk(attempt, run, **attempt.args)


@job("runs.review", priority=1)
def review_chunks(attempt: Attempt) -> None:
    if run := _unfinished_run(attempt):
        execution.review_chunks(attempt, run)


def _unfinished_run(attempt: Attempt) -> Run | None:
    runs = Run.objects.unfinished().select_related("input", "starter")
    return runs.filter(id=attempt.subject).first()


@job("runs.tidy", priority=-1)
def clean_up_run(attempt: Attempt) -> None:
    runs = Run.objects.select_related("pipeline", "input", "output", "rejects")
    if run := runs.filter(id=attempt.subject).first():
        completion.clean_up(run)


@job("runs.unpack")
def copy_text(attempt: Attempt) -> None:
    if run := Run.objects.filter(id=attempt.args["run"], input__isnull=False).first():
        unpacked_text.make_copy(attempt, run, attempt.args["part"])


@begin_run.on_failure
@do_chunk.on_failure
@review_chunks.on_failure
def fail_run(attempt: Attempt, refusal: Refusal) -> None:
    completion.fail_run(attempt.subject, refusal)


@begin_run.on_retry
@do_chunk.on_retry
@review_chunks.on_retry
def reopen_run(attempt: Attempt) -> None:
    """The operator has revived the run's own jobs."""
    reopen(attempt.subject)


@periodic("runs.expire", seconds=3600)
def release_old_files() -> None:
    """A pipeline's latest finished run keeps its input, since held versions are tried on it."""
    later = Run.objects.filter(
        pipeline=OuterRef("pipeline"), status=JobStatus.DONE, created_at__gt=OuterRef("created_at")
    )
    latest = Q(status=JobStatus.DONE, pipeline__isnull=False) & ~Exists(later)
    replaying = Exists(Impact.objects.filter(run=OuterRef("id"), status__in=UNFINISHED))
    limit = timezone.now() - timedelta(days=settings.RESULT_DAYS)
    old = Run.objects.filter(
        ~latest, ~replaying, finished_at__lt=limit, input__isnull=False, keep=False
    )
    for run in list(old.select_related("tenant").only("tenant")):
        with acting(run.tenant), transaction.atomic():
            # Nothing is updated if it has just been retried.
            if old.filter(id=run.id).update(input=None, unpacked=None, file_set_data=b""):
                run.chunks.all().delete()
                RunSummary.objects.filter(run=run).delete()
                store.delete_later(run.folder)


@job("runs.fix")
def run_again(attempt: Attempt) -> None:
    if (fix := Fix.objects.filter(id=attempt.subject).first()) is None:
        return
    if fix.version and fix.version.status == VersionStatus.HELD:
        with attempt.commit():
            wait_for_review(fix, fix.version)
        return
    if not fix.version or fix.version.status not in (VersionStatus.ACTIVE, VersionStatus.PREVIOUS):
        cause = fix.version.error if fix.version else "Their version was discarded."
        raise Refusal(f"The rows were not saved. {cause}")
    file = input_today(fix.run)
    with attempt.commit():
        again = rerun(fix.run, file=file)
        Fix.objects.filter(id=fix.id).update(status=JobStatus.DONE, rerun=again, typed={})


@run_again.on_failure
def fail_fix(attempt: Attempt, refusal: Refusal) -> None:
    Fix.objects.filter(id=attempt.subject).update(status=JobStatus.FAILED, error=refusal.message)
    # The fix holds the message and what was typed, so a version that failed has no more to tell.
    spoilt = Fix.objects.filter(id=attempt.subject, version__status=VersionStatus.FAILED).first()
    if spoilt and spoilt.version:
        withdraw_version(spoilt.version)


@job("runs.impact")
def measure_impact(attempt: Attempt) -> None:
    this = Impact.objects.filter(id=attempt.subject)
    if (impact := this.first()) is None:
        return
    with attempt.fenced():
        this.update(status=JobStatus.RUNNING)
    effect = effect_of(impact, attempt.progress)
    with attempt.commit():
        this.update(status=JobStatus.DONE, effect=msgspec.to_builtins(effect))


@measure_impact.on_failure
def fail_impact(attempt: Attempt, refusal: Refusal) -> None:
    Impact.objects.filter(id=attempt.subject).update(status=JobStatus.FAILED, error=refusal.message)


@periodic("watches.queue_checks", seconds=settings.WATCH_SECONDS)
def check_watches() -> None:
    for watch in Watch.objects.select_related("tenant"):
        with acting(watch.tenant):
            queue_check(watch)


@job("watches.check")
def check_watch(attempt: Attempt) -> None:
    watch = Watch.objects.select_related("pipeline", "tenant").filter(id=attempt.subject).first()
    if watch is None or watch.pipeline.paused:
        return
    run_new_objects(attempt, watch)


@check_watch.on_failure
def fail_check(attempt: Attempt, refusal: Refusal) -> None:
    """The owner hears of a fault once, and not at every check."""
    watch = Watch.objects.filter(id=attempt.subject).first()
    # The pipeline has just been paused, or there are too many runs: the next check tries again.
    if watch is None or (isinstance(refusal, Conflict) and refusal.code != "storage_limit"):
        return
    Watch.objects.filter(id=watch.id).update(checked_at=timezone.now(), error=refusal.message)
    if not watch.error:
        pipeline = watch.pipeline
        notify(
            [*pipeline.document.notify, *([watch.owner.email] if watch.owner else [])],
            f"{pipeline.name} cannot read its folder",
            [f"{quoted(pipeline.name, 200)} could not check {watch.source}.", refusal.message],
            button=("Open the pipeline", absolute_url(page_url("rules:detail", pipeline.id))),
        )
