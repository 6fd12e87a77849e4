from django.apps import AppConfig


class RulesConfig(AppConfig):
    name = "rules"

    def ready(self) -> None:
        from enrichment import hooks
        from lookupsite.jobs import kinds

        kinds.register(
            "rules.prepare", "rules.preparing.prepare", on_failure="rules.preparing.fail"
        )
        kinds.on_stop("rules.usage.flush")
        hooks.used_by.register("rules.following.uses_of")
        hooks.prepare.register("rules.following.prepare")
        hooks.on_activated.register("rules.following.on_activated")
        for hook in (hooks.on_renamed, hooks.on_removed, hooks.on_restored):
            hook.register("rules.following.relink")
        hooks.on_tag_deleted.register("rules.following.on_tag_deleted")
        hooks.usage.register("rules.usage.records_by_day")
