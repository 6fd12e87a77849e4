from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("files", "0002_url_grants"),
    ]

    operations = [
        migrations.AddField(
            model_name="download",
            name="keep",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="storedfile",
            name="listing",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="storedfile",
            name="members",
            field=models.ManyToManyField(related_name="+", to="files.storedfile"),
        ),
    ]
