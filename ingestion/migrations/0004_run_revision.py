from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingestion", "0003_result_formats"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="revision",
            field=models.PositiveIntegerField(null=True),
        ),
    ]
