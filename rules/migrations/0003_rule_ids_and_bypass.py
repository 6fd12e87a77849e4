import json
from typing import Any

from django.db import migrations, models


def fill_in(apps: Any, _: Any) -> None:
    rules = apps.get_model("rules", "Rule")._base_manager.order_by("position")
    pipelines = apps.get_model("rules", "Pipeline")._base_manager
    for id, saved in pipelines.values_list("id", "saved").iterator():
        pipelines.filter(id=id).update(
            rule_ids=list(rules.filter(pipeline=id).values_list("id", flat=True)),
            bypass=json.loads(saved)["document"].get("bypass", False),
        )


class Migration(migrations.Migration):
    dependencies = [("rules", "0002_rebuild_indexes")]

    operations = [
        migrations.AddField(
            "pipeline", "bypass", models.BooleanField(default=False, editable=False)
        ),
        migrations.AddField("pipeline", "rule_ids", models.JSONField(default=list, editable=False)),
        migrations.RunPython(fill_in, migrations.RunPython.noop),
    ]
