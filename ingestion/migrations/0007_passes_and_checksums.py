from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingestion", "0006_totals"),
    ]

    operations = [
        migrations.AddField(
            model_name="arrival",
            name="checksum",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="run",
            name="pass_count",
            field=models.PositiveIntegerField(default=1),
        ),
        migrations.AddField(
            model_name="run",
            name="passes_done",
            field=models.PositiveIntegerField(default=0),
        ),
    ]
