from django.apps import AppConfig

from lookupsite.jobs import kinds


class AccountsConfig(AppConfig):
    name = "lookupsite.accounts"

    def ready(self) -> None:
        kinds.every(3600, "lookupsite.accounts.attempts.forget_old_tries_and_sessions")
