from typing import Any

from django.db import migrations, models


def note_reviews(apps: Any, schema_editor: Any) -> None:
    fixes = apps.get_model("ingestion", "Fix")._base_manager
    fixes.filter(error__startswith="The rows wait for review").update(review="waiting")
    fixes.filter(error__startswith="The rows were turned down").update(review="turned_down")


class Migration(migrations.Migration):
    dependencies = [
        ("ingestion", "0008_delivered_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="fix",
            name="review",
            field=models.CharField(
                blank=True,
                choices=[("waiting", "Waiting"), ("turned_down", "Turned Down")],
                max_length=12,
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="text_bytes",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.RunPython(note_reviews, migrations.RunPython.noop),
    ]
