from django.apps import AppConfig

from lookupsite.jobs import kinds


class JobsConfig(AppConfig):
    name = "lookupsite.jobs"

    def ready(self) -> None:
        kinds.register("periodic", "lookupsite.jobs.scheduler.do_periodic", attempts=1)
        kinds.every(3600, "lookupsite.jobs.scheduler.forget_old_jobs")
