from django.apps import AppConfig

from lookupsite.jobs import registry


class EnrichmentConfig(AppConfig):
    name = "enrichment"
    verbose_name = "Lookups"

    def ready(self) -> None:
        for kind, handler, noun in (
            ("build", "build_version", "build"),
            ("activate", "activate", "activation"),
            ("export", "write_export", "export"),
            ("refresh", "refresh_lookup", "refresh"),
        ):
            registry.register(
                f"lookups.{kind}",
                f"enrichment.tasks.{handler}",
                on_failure=f"enrichment.tasks.fail_{noun}",
                on_retry=f"enrichment.tasks.retry_{noun}" if kind != "refresh" else None,
            )
        registry.register("lookups.study", "enrichment.services.diffs.study")
        registry.every(60, "enrichment.tasks.queue_due")
        registry.every(3600, "enrichment.services.lookups.purge_expired")
