from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import lookupsite.tenants.identities
import lookupsite.tenants.scope


def record_earlier_results(apps: Any, schema_editor: Any) -> None:
    runs, arrivals, files = (
        apps.get_model("ingestion", name) for name in ("Run", "Arrival", "DeliveredFile")
    )
    delivered = runs._base_manager.exclude(arrival=None).order_by("created_at")
    rows = [
        *delivered.values_list("tenant", "delivered_to", "arrival__address"),
        *arrivals._base_manager.order_by("created_at").values_list(
            "tenant", "result_address", "address"
        ),
    ]
    sources = {(tenant, address): source for tenant, address, source in rows if address}
    files._base_manager.bulk_create(
        files(tenant_id=tenant, address=address, source=source, may_exist=True)
        for (tenant, address), source in sources.items()
    )


class Migration(migrations.Migration):
    dependencies = [
        ("ingestion", "0007_passes_and_checksums"),
        ("tenants", "0003_tenant_limits"),
    ]

    operations = [
        migrations.CreateModel(
            name="DeliveredFile",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=lookupsite.tenants.identities.new_id,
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
                ("address", models.TextField()),
                ("source", models.TextField()),
                ("may_exist", models.BooleanField(default=False)),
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
                "constraints": [
                    models.UniqueConstraint(
                        models.F("tenant"), models.F("address"), name="one_delivered_file"
                    )
                ],
            },
        ),
        migrations.RunPython(record_earlier_results),
    ]
