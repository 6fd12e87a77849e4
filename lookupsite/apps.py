from django.apps import AppConfig
from django.core.checks import register

from lookupsite import checks


class SiteConfig(AppConfig):
    name = "lookupsite"

    def ready(self) -> None:
        register(checks.check_settings)
        register(checks.check_services, deploy=True)
