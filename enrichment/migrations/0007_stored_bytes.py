from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("enrichment", "0006_refreshes_from_urls"),
    ]

    operations = [
        migrations.AddField(
            model_name="lookupversion",
            name="stored_bytes",
            field=models.PositiveBigIntegerField(null=True),
        ),
    ]
