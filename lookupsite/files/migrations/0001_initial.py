import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import lookupsite.tenants.models
import lookupsite.tenants.scope


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="BucketGrant",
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
                ("bucket", models.CharField(max_length=63)),
                (
                    "prefix",
                    models.CharField(
                        blank=True,
                        help_text="A folder, such as bills/. Empty grants the bucket.",
                        max_length=500,
                    ),
                ),
                (
                    "can_write",
                    models.BooleanField(default=False, help_text="Results may be written here."),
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
                "ordering": ["bucket", "prefix"],
            },
        ),
        migrations.CreateModel(
            name="StoredFile",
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
                ("name", models.CharField(max_length=255)),
                ("size", models.BigIntegerField()),
                ("key", models.TextField(blank=True)),
                ("address", models.TextField(blank=True)),
                ("etag", models.CharField(blank=True, max_length=200)),
                ("finished", models.BooleanField(default=True)),
                ("part_size", models.BigIntegerField(default=0)),
                ("transfer", models.TextField(blank=True)),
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
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Download",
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
                ("name", models.CharField(max_length=255)),
                ("title", models.TextField(blank=True)),
                ("size", models.BigIntegerField()),
                ("pieces", models.JSONField()),
                ("listed", models.BooleanField(default=True)),
                ("available", models.BooleanField(default=True)),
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
                "ordering": ["-created_at"],
                "indexes": [
                    models.Index(
                        fields=["tenant", "-created_at"], name="files_downl_tenant__cfb0d7_idx"
                    )
                ],
            },
        ),
    ]
