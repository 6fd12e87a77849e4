from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def mark_earlier_arrivals(apps: Any, schema_editor: Any) -> None:
    arrivals = apps.get_model("ingestion", "Arrival")._base_manager
    latest = set()
    rows = arrivals.order_by("-created_at").values_list("id", "watch", "address")
    for arrival_id, *place in list(rows):
        if tuple(place) in latest:
            arrivals.filter(id=arrival_id).update(is_latest=False)
        latest.add(tuple(place))


class Migration(migrations.Migration):
    dependencies = [
        ("files", "0003_file_sets"),
        ("ingestion", "0004_run_revision"),
        ("tenants", "0002_submissions_and_audit_objects"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="arrival",
            name="one_arrival",
        ),
        migrations.AddField(
            model_name="arrival",
            name="error",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="arrival",
            name="error_code",
            field=models.CharField(blank=True, max_length=40),
        ),
        migrations.AddField(
            model_name="arrival",
            name="is_latest",
            field=models.BooleanField(default=True),
        ),
        migrations.AddField(
            model_name="arrival",
            name="manifest",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="arrival",
            name="manifest_state",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="run",
            name="as_of",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="ingestion.run",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="as_of_time",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="compression",
            field=models.CharField(
                blank=True, choices=[("gzip", "gzip"), ("zstd", "zstd")], max_length=10
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="file_set_data",
            field=models.BinaryField(default=bytes),
        ),
        migrations.AddField(
            model_name="run",
            name="keep",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="part_rows",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="run",
            name="unpacked",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="files.storedfile",
            ),
        ),
        migrations.AddField(
            model_name="watch",
            name="compression",
            field=models.CharField(
                blank=True, choices=[("gzip", "gzip"), ("zstd", "zstd")], max_length=10
            ),
        ),
        migrations.AlterField(
            model_name="arrival",
            name="watch",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="arrivals",
                to="ingestion.watch",
            ),
        ),
        migrations.RunPython(mark_earlier_arrivals),
        migrations.AddConstraint(
            model_name="arrival",
            constraint=models.UniqueConstraint(
                models.F("watch"),
                models.F("address"),
                condition=models.Q(("is_latest", True)),
                name="one_latest_arrival",
            ),
        ),
    ]
