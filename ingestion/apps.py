from django.apps import AppConfig
from django.conf import settings

from lookupsite.jobs import registry


class IngestionConfig(AppConfig):
    name = "ingestion"
    verbose_name = "Runs"

    def ready(self) -> None:
        from enrichment import signals as lookup_hooks
        from rules import signals as pipeline_hooks

        for kind, handler, priority in (
            ("runs.begin", "ingestion.tasks.begin_run", 0),
            ("runs.chunk", "ingestion.tasks.do_chunk", 0),
            ("runs.review", "ingestion.tasks.review_chunks", 1),
        ):
            registry.register(
                kind,
                handler,
                on_failure="ingestion.tasks.fail_run",
                on_retry="ingestion.services.runs.job_retried",
                priority=priority,
            )
        registry.register("runs.tidy", "ingestion.tasks.clean_up_run", priority=-1)
        registry.register(
            "runs.fix",
            "ingestion.services.fixes.run_again",
            on_failure="ingestion.services.fixes.fail",
        )
        registry.register(
            "runs.impact",
            "ingestion.services.impact.measure",
            on_failure="ingestion.services.impact.fail",
        )
        registry.register(
            "watches.check",
            "ingestion.services.watches.check",
            on_failure="ingestion.services.watches.check_failed",
        )
        registry.every(settings.WATCH_SECONDS, "ingestion.services.watches.check_all")
        registry.every(3600, "ingestion.services.retention.release_old_files")
        registry.on_demo("ingestion.services.demo.load")

        lookup_hooks.still_needed.register("ingestion.services.retention.uses_lookup")
        lookup_hooks.held_panels.append("ingestion:impact")
        pipeline_hooks.pipeline_panels += ["ingestion:pipeline_runs", "ingestion:watches"]
