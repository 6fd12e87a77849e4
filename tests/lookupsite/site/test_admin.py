import re

import pytest
from django.apps import apps
from django.contrib import admin
from django.urls import reverse

from lookupsite.accounts.services.tenants import delete_tenant
from lookupsite.files import store
from lookupsite.files.models import BucketGrant, UrlGrant
from lookupsite.jobs.models import Job
from lookupsite.server.startup import greeting, load_demo
from lookupsite.tenants.models import AuditEntry, Member, Tenant, TenantModel, User
from lookupsite.tenants.scope import acting, all_tenants
from tests.support.site import refused, rule


@pytest.fixture
def operator(cast, pages):
    return pages(User.objects.create_superuser("operator@example.com"))


@pytest.fixture
def busy(site):
    lookup = site.lookup("k,v\na,1\n", tags=["t"])
    site.version(lookup, "k,v\na,2\n")
    site.export(lookup)
    site.run(site.pipeline(rule(lookup)), "in,n\na,b\n")


def test_an_operator_can_open_every_list_and_a_row_of_each(operator, cast, busy):
    with acting(cast.tenant):
        Member.objects.create(user=User.objects.get(is_operator=True))
    assert operator.get("/admin/").status_code == 200
    for model in admin.site._registry:
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        assert operator.get(reverse(f"{name}_changelist"), {"q": "a"}).status_code == 200
        if row := model._base_manager.first():
            page = operator.get(reverse(f"{name}_change", args=[row.pk]))
            assert page.status_code == 200
            for address in re.findall(r'href="([^"]+)"[^>]*>View on site', page.text):
                assert operator.get(address, follow=True).status_code == 200, name


def test_an_operator_retries_a_failed_job(operator, site, monkeypatch):
    lookup = site.lookup("k,v\na,1\n")
    with monkeypatch.context() as broken:
        broken.setattr(store, "backend", None)
        export = site.post("exports/", {"lookup": lookup["id"]})
    refused(lambda: site.wait(f"exports/{export['id']}/"), "crashed")
    chosen = {"action": "retry_failed", "_selected_action": Job.everywhere.get(status="failed").id}
    operator.post(reverse("admin:jobs_job_changelist"), chosen)
    assert site.send("GET", f"exports/{export['id']}/file/").split() == [b"k,v", b"a,1"]


def test_deleting_a_tenant_takes_its_rows_and_files_and_nobody_elses(cast, operator, busy):
    assert list(store.backend().keys(cast.tenant.id))
    operator.post(reverse("admin:tenants_tenant_delete", args=[cast.tenant.id]), {"post": "yes"})
    with all_tenants():
        owned = [model for model in apps.get_models() if issubclass(model, TenantModel)]
        assert [row for model in owned for row in model.objects.all()] == [Member.objects.get()]
    assert not list(store.backend().keys(cast.tenant.id))


def test_an_operator_makes_a_tenant_with_a_member_and_a_bucket(cast, operator, site):
    form = {"name": "Sales", "slug": "sales"}
    page = operator.get(reverse("admin:tenants_tenant_add"))
    rows = [{"user": cast.viewer.id, "role": 3}, {"bucket": "bills", "prefix": "sales"}]
    rows.append({"address": "HTTPS://Feeds.Example:443/a/../b"})
    for inline, row in zip(page.context["inline_admin_formsets"], rows, strict=True):
        prefix = inline.formset.prefix
        form |= {f"{prefix}-TOTAL_FORMS": 1, f"{prefix}-INITIAL_FORMS": 0}
        form |= {f"{prefix}-0-{name}": value for name, value in row.items()}
    assert operator.post(reverse("admin:tenants_tenant_add"), form).status_code == 302
    with acting(Tenant.objects.get(slug="sales")):
        assert Member.objects.get().user == cast.viewer
        assert BucketGrant.objects.get().address == "s3://bills/sales/"
        assert UrlGrant.objects.get().address == "https://feeds.example/b"
        assert AuditEntry.objects.count() == 3


def test_a_user_made_in_the_admin_chooses_a_password_without_an_old_one(operator, pages):
    operator.post(reverse("admin:tenants_user_add"), {"email": "new@example.com", "is_active": 1})
    form = pages(User.objects.get(email="new@example.com")).get("/password/").context["form"]
    assert list(form.fields) == ["new_password1", "new_password2"]


def change_tenant(operator, tenant, members=(), grants=()):
    """Sends the tenant's page as it was drawn, with each of `members` and `grants` laid over it."""
    address = reverse("admin:tenants_tenant_change", args=[tenant.id])
    form = {"name": tenant.name, "slug": tenant.slug}
    inlines = operator.get(address).context["inline_admin_formsets"]
    for inline, changes in zip(inlines, (members, grants, {}), strict=True):
        shown = [
            {each.name: each.value() for each in row if each.value() is not None}
            for row in inline.formset.forms
        ]
        rows = dict(enumerate(shown))
        for at, change in dict(changes).items():
            rows[at] = rows.get(at, {}) | change
        prefix = inline.formset.prefix
        form |= {f"{prefix}-TOTAL_FORMS": len(rows), f"{prefix}-INITIAL_FORMS": len(shown)}
        form |= {f"{prefix}-{n}-{k}": v for n, row in rows.items() for k, v in row.items()}
    return operator.post(address, form)


def test_the_admin_keeps_members_and_grants_sound(cast, operator):
    def roles():
        with acting(cast.tenant):
            return list(Member.objects.values_list("user", "role"))

    before = roles()
    twice = change_tenant(operator, cast.tenant, {3: {"user": cast.editor.id, "role": 1}})
    assert "listed twice" in twice.text
    demoted = change_tenant(operator, cast.tenant, {n: {"role": 1} for n in range(3)})
    assert "no active admin" in demoted.text
    change_tenant(operator, cast.tenant, {1: {"user": cast.outsider.id}})
    assert roles() == before
    grant = change_tenant(operator, cast.tenant, grants={0: {"bucket": "s3://My Bills/"}})
    assert "errornote" in grant.text
    user = reverse("admin:tenants_user_change", args=[cast.admin.id])
    assert "only admin" in operator.post(user, {"email": cast.admin.email}).text


def test_the_demo_and_its_operator_do_not_come_back(db):
    load_demo()
    User.objects.update(email="me@example.com")
    delete_tenant(Tenant.objects.get())
    load_demo()
    assert "/sign-in/" in greeting(demo=True)
    assert (Tenant.objects.count(), User.objects.get().email) == (0, "me@example.com")


def test_a_tenants_page_says_when_one_of_its_rows_has_gone(cast, operator):
    for at in range(3):
        page = change_tenant(operator, cast.tenant, {at: {"id": "gone"}})
        assert "Somebody has removed one of these" in page.text
