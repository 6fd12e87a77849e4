from typing import Any

from django.db import migrations, models


def recall_choices(apps: Any, _: Any) -> None:
    """The file options and the types that were chosen are in the versions' recipes."""
    for lookup in apps.get_model("enrichment", "Lookup").objects.iterator():
        chosen: dict[str, set[tuple[str, str]]] = {}
        options: dict[str, dict[str, Any]] = {}
        for version in lookup.versions.exclude(table_key="").order_by("number"):
            spec, parent = version.spec_data, version.parent_id
            types = {(_loose(name), type_) for name, type_ in spec.get("types", {}).items()}
            chosen[version.id] = chosen.get(parent, set()) | types
            given = {} if "template" in spec else spec.get("options", {})
            options[version.id] = options.get(parent, {}) | given
            options[version.id].pop("header", None)
            for column in version.columns:
                if (_loose(column["name"]), column["type"]) in chosen[version.id]:
                    column["is_chosen"] = True
            version.save(update_fields=["columns"])
        lookup.file_options = options.get(lookup.active_id, {})
        lookup.save(update_fields=["file_options"])


def _loose(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())


class Migration(migrations.Migration):
    dependencies = [("enrichment", "0001_initial")]

    operations = [
        migrations.RenameField("lookupversion", "recipe_data", "spec_data"),
        migrations.RenameField("refresh", "recipe_data", "spec_data"),
        migrations.AddField(
            model_name="lookup",
            name="file_options",
            field=models.JSONField(default=dict, editable=False),
        ),
        migrations.RunPython(recall_choices, migrations.RunPython.noop),
    ]
