from django.utils.text import slugify

from lookupsite.errors import Refusal
from lookupsite.tenants.models import Tenant


def ensure_tenant(name: str) -> Tenant:
    """The tenant of this name, made if there is none."""
    slug = slugify(name)
    if not slug or len(name) > 50:
        raise Refusal("A tenant's name needs a Latin letter or a digit, and at most 50 characters.")
    tenant = Tenant.objects.get_or_create(slug=slug, defaults={"name": name})[0]
    if not tenant.is_called(name):  # "C++" and "C#" share a slug, and must not share their data
        raise Refusal(f'That name is too like that of the tenant "{tenant}". Choose another.')
    return tenant
