from django.apps import AppConfig


class IngestionConfig(AppConfig):
    name = "ingestion"
    verbose_name = "Runs"

    def ready(self) -> None:
        from ingestion import signals  # noqa: F401
