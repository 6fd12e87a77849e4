"""What `serve` does before it forks: preloading, a first user, and the demo."""

import gc
import importlib

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from lookupsite.accounts.services.members import add_member
from lookupsite.accounts.services.sign_in import LOCAL_OPERATOR, sign_in_link
from lookupsite.accounts.services.tenants import ensure_tenant
from lookupsite.engine.formats.registry import FORMATS
from lookupsite.engine.kernels.jit import load_kernels
from lookupsite.files import store
from lookupsite.jobs.models import Heartbeat
from lookupsite.jobs.registry import discover_tasks
from lookupsite.signals import demo_requested
from lookupsite.tenants.models import Role, User
from lookupsite.tenants.scope import acting


def preload() -> None:
    reverse("home")  # imports every view
    importlib.import_module("lookupsite.celery")
    store.backend()  # imports boto3, if it is needed
    discover_tasks()
    for each in FORMATS.values():
        each.load()
    load_kernels()
    gc.freeze()  # or each fork's collector would walk, and so copy, all of the above


_DEMO_LOADED = "demo loaded"


def local_operator() -> User | None:
    """Whoever runs the site on their own machine. There is no password until they choose one."""
    operators = User.objects.filter(is_operator=True)
    if not operators.exists() and not User.objects.filter(email=LOCAL_OPERATOR).exists():
        return User.objects.create_superuser(LOCAL_OPERATOR)
    return operators.filter(is_active=True).order_by("id").first()


def load_demo() -> None:
    """Once for each site, so that what its users have changed or deleted stays so."""
    if Heartbeat.objects.filter(name=_DEMO_LOADED).exists() or not (user := local_operator()):
        return
    with acting(ensure_tenant("demo"), user):
        add_member(user, Role.ADMIN)
        demo_requested.send(None)
    Heartbeat.objects.create(name=_DEMO_LOADED, at=timezone.now())


def greeting(demo: bool) -> str:
    """A sign-in link is kept out of a shared site's logs."""
    lines = [f"Lookupsite is running at {settings.SITE_URL}/ (Ctrl-C stops it)."]
    is_local = demo or not (settings.URL_IS_GIVEN or settings.DATABASE_URL)
    if is_local and (user := local_operator()):
        lines += [f"Its data is in {settings.DATA_DIR}.", ""]
        lines += ["Sign in with this link, which works once:", sign_in_link(user)]
    else:
        lines += ["To sign in for the first time: lookupsite sign_in_link EMAIL --create-operator"]
    return "\n".join(lines)
