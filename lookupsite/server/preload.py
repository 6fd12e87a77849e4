"""What the parent does once, so that its forks share the memory and no user waits for it."""

import gc
import importlib

from django.urls import reverse

from lookupsite.engine.formats.registry import FORMATS
from lookupsite.engine.kernels.jit import load_kernels
from lookupsite.files import store
from lookupsite.jobs.registry import discover_tasks


def preload() -> None:
    reverse("home")  # imports every view
    importlib.import_module("lookupsite.celery")
    store.backend()  # imports boto3, if it is needed
    discover_tasks()
    for each in FORMATS.values():
        each.load()
    load_kernels()
    gc.freeze()  # or each fork's collector would walk, and so copy, all of the above
