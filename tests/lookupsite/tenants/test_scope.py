import pytest
from django.apps import apps

from lookupsite.jobs.models import Job
from lookupsite.tenants.audit import audit
from lookupsite.tenants.models import AuditEntry, Member, TenantModel
from lookupsite.tenants.scope import NoTenant, acting, all_tenants

OWNED = [model for model in apps.get_models() if issubclass(model, TenantModel)]


@pytest.mark.parametrize("model", [*OWNED, Job])
def test_a_query_with_no_tenant_raises(db, model):
    rows = model._default_manager
    for query in (rows.count, rows.first, rows.all().delete, lambda: rows.update(tenant="x")):
        with pytest.raises(NoTenant):
            query()


def test_every_model_of_the_apps_belongs_to_a_tenant():
    labels = ("enrichment", "rules", "ingestion", "files")
    assert [m for m in apps.get_models() if m._meta.app_label in labels and m not in OWNED] == []


def test_a_queryset_takes_the_tenant_in_which_it_runs(cast):
    members = Member.objects.values_list("user__email", flat=True)
    with acting(cast.other_tenant):
        assert list(members.all()) == [cast.outsider.email]
    with acting(cast.tenant):
        assert len(members.all()) == 3
    with all_tenants():
        assert len(members.all()) == 4


def test_a_row_cannot_be_saved_from_another_tenant(cast):
    with acting(cast.tenant):
        member = Member.objects.first()
    with acting(cast.other_tenant), pytest.raises(NoTenant):
        member.save()


def test_a_request_leaves_no_tenant_behind(site):
    site.get("members/")
    with pytest.raises(NoTenant):
        Member.objects.count()


def test_the_audit_log_names_whoever_acted_and_can_be_searched(cast, site):
    with acting(cast.tenant, name="Command line"):
        audit("renamed", cast.tenant, "From Regions")
        assert str(AuditEntry.objects.first()) == "Command line renamed Finance"
    found = site.as_user(cast.admin).get("audit/", search="REGIONS renamed")["results"]
    assert [entry["actor"] for entry in found] == ["Command line"]
    assert site.as_user(cast.outsider).get("audit/", search="Regions")["results"] == []
