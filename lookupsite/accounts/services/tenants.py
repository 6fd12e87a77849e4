"""Making, renaming and deleting tenants."""

from collections import deque
from typing import Any

from django.apps import apps
from django.db import transaction
from django.db.models import ProtectedError
from django.utils.text import slugify

from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.tenants.audit import audit
from lookupsite.tenants.models import Tenant, TenantModel
from lookupsite.tenants.scope import all_tenants, current_tenant


def ensure_tenant(name: str) -> Tenant:
    """The tenant of this name, made if there is none."""
    if renamed := Tenant.objects.filter(name__iexact=name).first():
        return renamed
    slug = slugify(name)
    if not slug or len(name) > 50:
        raise Refusal("A tenant's name needs a Latin letter or a digit, and at most 50 characters.")
    tenant = Tenant.objects.get_or_create(slug=slug, defaults={"name": name})[0]
    if not tenant.is_called(name):  # "C++" and "C#" share a slug, and must not share their data
        raise Refusal(f'That name is too like that of the tenant "{tenant}". Choose another.')
    return tenant


@transaction.atomic
def rename_tenant(name: str) -> None:
    """Its slug stays, since addresses and scripts hold it."""
    tenant, others = current_tenant(), Tenant.objects.exclude(id=current_tenant().id)
    if any(other.is_called(name) for other in others):
        raise Refusal("There is a tenant of this name. Choose another.", "name")
    old_name, tenant.name = tenant.name, name
    tenant.save(update_fields=["name"])
    audit("renamed tenant", tenant, f"from {old_name}")


@transaction.atomic
def delete_tenant(tenant: Tenant) -> None:
    """With every row and file. A model whose rows are protected waits for those that protect it."""
    waiting: deque[Any] = deque(m for m in apps.get_models() if issubclass(m, TenantModel))
    with all_tenants():
        for _ in range(len(waiting) ** 2):
            if not waiting:
                break
            try:
                waiting[0]._base_manager.filter(tenant=tenant).delete()
                waiting.popleft()
            except ProtectedError:
                waiting.rotate(-1)
        store.delete_later(tenant.pk)
        tenant.delete()
