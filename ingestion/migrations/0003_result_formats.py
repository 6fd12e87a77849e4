from django.db import migrations, models

import lookupsite.engine.formats.registry


class Migration(migrations.Migration):
    dependencies = [
        ("ingestion", "0002_run_parts"),
    ]

    operations = [
        migrations.AlterField(
            model_name="run",
            name="format",
            field=models.CharField(
                blank=True, choices=lookupsite.engine.formats.registry.result_choices, max_length=10
            ),
        ),
        migrations.AlterField(
            model_name="watch",
            name="format",
            field=models.CharField(
                blank=True, choices=lookupsite.engine.formats.registry.result_choices, max_length=10
            ),
        ),
    ]
