import json
from typing import Any

from django.db import migrations


def start_histories(apps: Any, _: Any) -> None:
    """Each pipeline's count of saves starts again, and the jobs that name a save follow it."""
    pipelines, rules, revisions = (
        apps.get_model("rules", name)._base_manager for name in ("Pipeline", "Rule", "Revision")
    )
    jobs = apps.get_model("jobs", "Job")._base_manager.filter(kind="rules.prepare")
    for pipeline in pipelines.iterator():
        own_rules = rules.filter(pipeline=pipeline).order_by("position")
        first = revisions.create(
            tenant_id=pipeline.tenant_id,
            pipeline=pipeline,
            number=1,
            summary="the pipeline as it was when its history began",
            lookup_ids=list(own_rules.values_list("lookup", flat=True)),
            changes_data="[]",
            document_data=json.dumps(json.loads(pipeline.saved)["document"]),
        )
        revisions.filter(id=first.id).update(created_at=pipeline.updated_at)
        for job in jobs.filter(subject=pipeline.id):
            is_latest = job.args["revision"] == pipeline.revision
            jobs.filter(id=job.id).update(args={"revision": 1 if is_latest else 0})
    pipelines.update(revision=1)


class Migration(migrations.Migration):
    dependencies = [("rules", "0004_revisions"), ("jobs", "0002_job_names_and_heartbeats")]

    operations = [migrations.RunPython(start_histories, migrations.RunPython.noop)]
