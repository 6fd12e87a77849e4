from django.apps import AppConfig
from django.conf import settings

from lookupsite.jobs import kinds


class IngestionConfig(AppConfig):
    name = "ingestion"
    verbose_name = "Runs"

    def ready(self) -> None:
        from enrichment import hooks as lookup_hooks
        from rules import hooks as pipeline_hooks

        for kind, handler, priority in (
            ("runs.begin", "ingestion.work.beginning.begin", 0),
            ("runs.chunk", "ingestion.work.chunks.do_chunk", 0),
            ("runs.review", "ingestion.work.chunks.review_chunks", 1),
        ):
            kinds.register(
                kind,
                handler,
                on_failure="ingestion.work.completing.fail",
                on_retry="ingestion.actions.ending.job_retried",
                priority=priority,
            )
        kinds.register("runs.tidy", "ingestion.work.tidying.tidy", priority=-1)
        kinds.register(
            "runs.fix",
            "ingestion.actions.fixing.run_again",
            on_failure="ingestion.actions.fixing.fail",
        )
        kinds.register(
            "runs.impact",
            "ingestion.insight.impact.measure",
            on_failure="ingestion.insight.impact.fail",
        )
        kinds.register(
            "watches.check",
            "ingestion.watching.check",
            on_failure="ingestion.watching.check_failed",
        )
        kinds.every(settings.WATCH_SECONDS, "ingestion.watching.check_all")
        kinds.every(3600, "ingestion.retention.release_old_files")
        kinds.on_demo("ingestion.demo.load")

        lookup_hooks.still_needed.register("ingestion.retention.uses_lookup")
        lookup_hooks.held_panels.append("ingestion:impact")
        pipeline_hooks.pipeline_panels += ["ingestion:pipeline_runs", "ingestion:watches"]
