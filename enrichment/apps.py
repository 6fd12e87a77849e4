from django.apps import AppConfig

from lookupsite.jobs import kinds


class EnrichmentConfig(AppConfig):
    name = "enrichment"
    verbose_name = "Lookups"

    def ready(self) -> None:
        for name in ("build", "activate", "export", "refresh"):
            module = f"enrichment.jobs.{name}"
            kinds.register(
                f"lookups.{name}",
                f"{module}.{name}",
                on_failure=f"{module}.fail",
                on_retry=f"{module}.revive" if name != "refresh" else None,
            )
        kinds.register("lookups.study", "enrichment.studies.study")
        kinds.every(60, "enrichment.jobs.refresh.queue_due")
        kinds.every(3600, "enrichment.actions.removing.purge_expired")
