from typing import Any

from django.db import migrations


def queue_indexing(apps: Any, _: Any) -> None:
    """Text compares differently now. Workers rebuild the indexes, so that no event has to."""
    job = apps.get_model("jobs", "Job")
    job.objects.bulk_create(
        job(
            tenant_id=pipeline.tenant_id,
            kind="rules.prepare",
            subject=pipeline.id,
            serial=pipeline.id,
            args={"revision": pipeline.revision},
        )
        for pipeline in apps.get_model("rules", "Pipeline").objects.filter(preparing=False)
    )


class Migration(migrations.Migration):
    dependencies = [("rules", "0001_initial"), ("jobs", "0001_initial")]

    operations = [migrations.RunPython(queue_indexing, migrations.RunPython.noop)]
