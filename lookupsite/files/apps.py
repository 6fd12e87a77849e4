from django.apps import AppConfig

from lookupsite.jobs import kinds


class FilesConfig(AppConfig):
    name = "lookupsite.files"

    def ready(self) -> None:
        kinds.register("files.delete", "lookupsite.files.store.delete_as_asked", priority=-1)
        kinds.every(3600, "lookupsite.files.retention.expire_results")
        kinds.every(3600, "lookupsite.files.retention.remove_unused_files")
