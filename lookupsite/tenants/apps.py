from django.apps import AppConfig

from lookupsite.jobs import registry


class TenantsConfig(AppConfig):
    name = "lookupsite.tenants"

    def ready(self) -> None:
        registry.every(3600, "lookupsite.tenants.submissions.forget_old_submissions")
