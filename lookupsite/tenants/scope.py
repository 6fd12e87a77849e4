"""Who is acting, and for which tenant. With no tenant in scope, a query raises."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from django.core.exceptions import FullResultSet
from django.db import models
from django.urls import reverse

from lookupsite.tenants.identities import Tenant, User

M = TypeVar("M", bound=models.Model)


class NoTenant(RuntimeError):
    """A tenant's rows were reached from outside its scope."""


@dataclass(frozen=True)
class Scope:
    tenant: Tenant | None = None
    user: User | None = None
    name: str = ""  # of whoever acts, when that is not a user
    sees_all: bool = False


_NOBODY = Scope()
_scope = ContextVar("scope", default=_NOBODY)


@contextmanager
def within(scope: Scope) -> Iterator[None]:
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


def enter(scope: Scope) -> None:
    """Hold until the enclosing `within` ends. Each request is wrapped in one."""
    _scope.set(scope)


def acting(
    tenant: Tenant, user: User | None = None, name: str = ""
) -> AbstractContextManager[None]:
    return within(Scope(tenant, user, name))


def all_tenants() -> AbstractContextManager[None]:
    """For the site's own housekeeping."""
    return within(Scope(sees_all=True))


def current_scope() -> Scope:
    return _scope.get()


def current_tenant() -> Tenant:
    if (tenant := _scope.get().tenant) is None:
        raise NoTenant("No tenant is in scope. Use `with acting(tenant):`.")
    return tenant


def current_tenant_id() -> str | None:
    tenant = _scope.get().tenant
    return tenant.pk if tenant else None


def current_user() -> User | None:
    return _scope.get().user


def current_name() -> str:
    scope = _scope.get()
    return scope.user.email if scope.user else scope.name or "Lookupsite"


def page_url(name: str, *args: object) -> str:
    """The address of one of the pages of the tenant in scope."""
    return reverse(name, args=[current_tenant().slug, *args])


class _InScope(models.Lookup[None]):
    """Reads the scope when the query runs, so a queryset may be built before there is one."""

    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        if _scope.get().sees_all:
            raise FullResultSet
        column, params = self.process_lhs(compiler, connection)
        return f"{column} = %s", (*params, current_tenant().pk)


class ScopedManager(models.Manager[M]):
    def get_queryset(self) -> models.QuerySet[M]:
        return super().get_queryset().filter(_InScope(models.F("tenant"), None))
