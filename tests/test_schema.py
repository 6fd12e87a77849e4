import json

import jsonschema
from django.core.management import call_command
from drf_spectacular.management.commands import spectacular

from tests.support.site import rule


def test_the_schema_is_valid_has_no_warnings_and_describes_real_answers(site, tmp_path):
    file = tmp_path / "schema.json"
    call_command(
        spectacular.Command(), "--validate", "--fail-on-warn", format="openapi-json", file=file
    )
    schema = json.loads(file.read_text())

    def check(name, data):
        jsonschema.validate(data, {"$ref": f"#/components/schemas/{name}", **schema})

    translate = rule(site.lookup("k,v\na,b\n")) | {
        "when": {"all": [{"field": "in", "op": "not_empty"}]}
    }
    check("DocumentRequest", {"name": "Codes", "rules": [translate]})
    check("Pipeline", pipeline := site.pipeline(translate))
    check("Explanation", site.post(f"pipelines/{pipeline['id']}/explain/", {"in": "a"}))
