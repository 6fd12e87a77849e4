from django.apps import AppConfig

from lookupsite.jobs import registry


class AccountsConfig(AppConfig):
    name = "lookupsite.accounts"

    def ready(self) -> None:
        registry.every(3600, "lookupsite.accounts.services.sign_in.forget_old_tries_and_sessions")
