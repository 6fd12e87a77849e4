from django.apps import AppConfig

from lookupsite.jobs import registry


class MailConfig(AppConfig):
    name = "lookupsite.mail"

    def ready(self) -> None:
        registry.register("mail.send", "lookupsite.mail.tasks.deliver")
