"""A first user for a new site, and the demo."""

from django.conf import settings
from django.utils.module_loading import import_string

from lookupsite.accounts.links import sign_in_link
from lookupsite.jobs import kinds
from lookupsite.tenants.creating import ensure_tenant
from lookupsite.tenants.members import add_member
from lookupsite.tenants.models import Role, User
from lookupsite.tenants.scope import acting

LOCAL_OPERATOR = "admin@localhost"


def local_operator() -> User:
    """Whoever runs the site on their own machine. There is no password until they choose one."""
    found = User.objects.filter(email=LOCAL_OPERATOR).first()
    return found or User.objects.create_superuser(LOCAL_OPERATOR)


def load_demo() -> None:
    user = local_operator()
    with acting(ensure_tenant("demo"), user):
        add_member(user, Role.ADMIN)
        for hook in kinds.DEMO_HOOKS:
            import_string(hook)()


def greeting(demo: bool) -> str:
    """A sign-in link is kept out of a shared site's logs."""
    lines = [f"Lookupsite is running at {settings.SITE_URL}/ (Ctrl-C stops it)."]
    if demo or not (settings.URL_IS_GIVEN or settings.DATABASE_URL):
        lines += [f"Its data is in {settings.DATA_DIR}.", ""]
        lines += ["Sign in with this link, which works once:", sign_in_link(local_operator())]
    else:
        lines += ["To sign in for the first time: lookupsite sign_in_link EMAIL --create-operator"]
    return "\n".join(lines)
