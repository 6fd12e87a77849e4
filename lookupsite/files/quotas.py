"""What the tenant uses of its limits, and refusing what would pass them."""

from dataclasses import dataclass

from django.db.models import Sum
from django.dispatch import Signal

from lookupsite.engine.limits import format_size
from lookupsite.errors import Conflict
from lookupsite.files.models import Download, StoredFile
from lookupsite.signals import count_copied_bytes, count_runs, count_table_bytes
from lookupsite.tenants.models import Tenant
from lookupsite.tenants.scope import current_tenant


@dataclass(frozen=True)
class Storage:
    """In bytes. An upload that is under way counts in full."""

    files: int
    tables: int
    results: int
    limit: int

    @property
    def used(self) -> int:
        return self.files + self.tables + self.results


@dataclass(frozen=True)
class TenantUsage:
    storage: Storage
    runs: int
    run_limit: int
    request_limit: int


def tenant_usage() -> TenantUsage:
    tenant = _tenant()
    return TenantUsage(_storage(tenant), _ask(count_runs), tenant.run_limit, tenant.request_limit)


def check_storage(more: int = 0) -> None:
    """Work that is under way may still finish, so a tenant can end up over its limit."""
    storage = _storage(_tenant())
    if storage.used + more > storage.limit:
        adding = f", and this adds {format_size(more)}" if more else ""
        raise Conflict(
            f"The tenant's storage limit is {format_size(storage.limit)}. It uses "
            f"{format_size(storage.used)}{adding}. Delete runs that are no longer needed, or ask "
            "the site's operator for more.",
            "storage_limit",
        )


def check_room_for_run() -> None:
    """Call this in the transaction that starts the run."""
    tenant = Tenant.objects.select_for_update(no_key=True).get(id=current_tenant().pk)
    if _ask(count_runs) >= tenant.run_limit:
        raise Conflict(
            f"The tenant has reached its limit on runs under way, {tenant.run_limit:,}. Wait for "
            "one to finish, cancel one, or ask the site's operator for more.",
            "run_limit",
        )
    check_storage()


def _tenant() -> Tenant:
    """Afresh, since the one in scope may have been loaded long ago, or without its limits."""
    return Tenant.objects.get(id=current_tenant().pk)


def _storage(tenant: Tenant) -> Storage:
    files, results = (
        rows.aggregate(total=Sum("size", default=0))["total"]
        for rows in (StoredFile.objects.exclude(key=""), Download.objects.filter(available=True))
    )
    files += _ask(count_copied_bytes)
    return Storage(files, _ask(count_table_bytes), results, tenant.storage_limit)


def _ask(question: Signal) -> int:
    return sum(int(answer or 0) for _, answer in question.send(None))
