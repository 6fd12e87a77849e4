from django.apps import AppConfig

from lookupsite.jobs import registry


class JobsConfig(AppConfig):
    name = "lookupsite.jobs"

    def ready(self) -> None:
        registry.register("periodic", "lookupsite.jobs.scheduler.do_periodic", attempts=1)
        registry.every(3600, "lookupsite.jobs.scheduler.forget_old_jobs")
