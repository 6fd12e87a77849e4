from collections import deque
from typing import Any

from django.apps import apps
from django.db import transaction
from django.db.models import ProtectedError

from lookupsite.files import store
from lookupsite.tenants.models import Tenant, TenantModel
from lookupsite.tenants.scope import all_tenants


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
