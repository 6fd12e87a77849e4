from django.apps import AppConfig

from lookupsite.jobs import kinds


class MailConfig(AppConfig):
    name = "lookupsite.mail"

    def ready(self) -> None:
        kinds.register("mail.send", "lookupsite.mail.delivery.deliver")
