from django.urls import reverse

from lookupsite.tenants.models import User
from tests.support.site import rule


def test_an_operator_edits_and_deletes_a_pipeline_with_the_usual_checks(site, pages):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n", name="Codes"), default="old"))
    operator = pages(User.objects.create_superuser("operator@example.com"))
    change = reverse("admin:rules_pipeline_change", args=[pipeline["id"]])
    text = operator.get(change).context["adminform"].form["document"].value()

    assert "no lookup" in operator.post(change, {"document": text.replace("Codes", "Gone")}).text
    operator.post(change, {"document": text.replace("old", "new")})
    assert site.enrich(pipeline, {})["out"] == "new"
    assert "Codes" in operator.get(reverse("admin:rules_rule_changelist")).text
    operator.post(reverse("admin:rules_pipeline_delete", args=[pipeline["id"]]), {"post": "yes"})
    assert site.get("pipelines/")["results"] == []
