from django.apps import AppConfig


class RulesConfig(AppConfig):
    name = "rules"

    def ready(self) -> None:
        from enrichment import signals
        from lookupsite.jobs import registry

        registry.register(
            "rules.prepare",
            "rules.services.indexes.prepare",
            on_failure="rules.services.indexes.fail",
        )
        registry.on_stop("rules.services.usage.flush")
        signals.used_by.register("rules.receivers.uses_of")
        signals.prepare.register("rules.receivers.prepare")
        signals.on_activated.register("rules.receivers.on_activated")
        for hook in (signals.on_renamed, signals.on_removed, signals.on_restored):
            hook.register("rules.receivers.relink")
        signals.on_tag_deleted.register("rules.receivers.on_tag_deleted")
        signals.usage.register("rules.services.usage.records_by_day")
