"""A run's spec held the layout of one file. It now holds one for each of the run's parts."""

from typing import Any

import msgspec
from django.db import migrations


def list_parts(apps: Any, schema_editor: Any) -> None:
    runs = apps.get_model("ingestion", "Run")._base_manager
    for run_id in list(runs.values_list("id", flat=True)):
        run = runs.filter(id=run_id)
        if data := run.values_list("spec_data", flat=True).get():
            spec = msgspec.msgpack.decode(data)
            spec["parts"] = [spec.pop("layout")]
            run.update(spec_data=msgspec.msgpack.encode(spec))


class Migration(migrations.Migration):
    dependencies = [("ingestion", "0001_initial")]
    operations = [
        migrations.RenameModel("Findings", "RunSummary"),
        migrations.RenameField("run", "recipe", "spec_data"),
        migrations.RunPython(list_parts),
    ]
