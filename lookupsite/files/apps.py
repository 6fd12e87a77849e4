from django.apps import AppConfig

from lookupsite.jobs import registry


class FilesConfig(AppConfig):
    name = "lookupsite.files"

    def ready(self) -> None:
        registry.register("files.delete", "lookupsite.files.store.delete_as_asked", priority=-1)
        registry.every(3600, "lookupsite.files.retention.expire_results")
        registry.every(3600, "lookupsite.files.retention.remove_unused_files")
