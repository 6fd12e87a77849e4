from django.apps import AppConfig

from lookupsite.jobs import kinds


class TenantsConfig(AppConfig):
    name = "lookupsite.tenants"

    def ready(self) -> None:
        kinds.every(3600, "lookupsite.tenants.submissions.forget_old_submissions")
