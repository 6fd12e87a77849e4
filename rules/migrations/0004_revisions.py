import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import lookupsite.tenants.models
import lookupsite.tenants.scope


class Migration(migrations.Migration):
    dependencies = [
        ("rules", "0003_rule_ids_and_bypass"),
        ("tenants", "0002_submissions_and_audit_objects"),
    ]

    operations = [
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=lookupsite.tenants.models.new_id,
                        editable=False,
                        max_length=20,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                ("number", models.PositiveIntegerField()),
                ("author", models.TextField(blank=True)),
                ("summary", models.TextField()),
                ("lookup_ids", models.JSONField(default=list)),
                ("changes_data", models.TextField()),
                ("document_data", models.TextField()),
                (
                    "pipeline",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="rules.pipeline",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        default=lookupsite.tenants.scope.current_tenant_id,
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tenants.tenant",
                    ),
                ),
            ],
            options={
                "ordering": ["-number"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("pipeline"), models.F("number"), name="one_revision_number"
                    )
                ],
            },
        ),
    ]
