"""Periodic jobs were named by the path of their function, and a study by its subject alone."""

from typing import Any

from django.db import migrations

NAMES = {
    "lookupsite.jobs.scheduler.forget_old_jobs": "jobs.expire",
    "lookupsite.files.retention.expire_results": "downloads.expire",
    "lookupsite.files.retention.remove_unused_files": "files.expire",
    "lookupsite.accounts.attempts.forget_old_tries_and_sessions": "sessions.expire",
    "enrichment.jobs.refresh.queue_due": "lookups.queue_refreshes",
    "enrichment.actions.removing.purge_expired": "lookups.purge",
    "ingestion.watching.check_all": "watches.queue_checks",
    "ingestion.retention.release_old_files": "runs.expire",
}


def rename(apps: Any, schema_editor: Any) -> None:
    jobs, beats = (apps.get_model("jobs", name)._base_manager for name in ("Job", "Heartbeat"))
    for old, new in NAMES.items():
        jobs.filter(kind="periodic", subject=old).update(subject=new)
        beats.filter(name=old).update(name=new)
    for job in jobs.filter(kind="lookups.study").exclude(status="done"):
        job.args = {"versions": job.subject.split()[1:]}
        job.save(update_fields=["args"])


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]
    operations = [migrations.RenameModel("Pulse", "Heartbeat"), migrations.RunPython(rename)]
