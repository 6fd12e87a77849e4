from django.apps import AppConfig
from django.core.checks import register

from lookupsite import checks


class SiteConfig(AppConfig):
    name = "lookupsite"

    def ready(self) -> None:
        register(checks.check_settings)
        register(checks.check_services, deploy=True)


class SocialAccountConfig(AppConfig):
    """allauth's own loads its providers at once, which would slow down every command."""

    name = "allauth.socialaccount"
    verbose_name = "Single sign-on"
    default = False
    default_auto_field = "django.db.models.AutoField"
