"""Adds a data folder with runs under way: `python -m tests.releases.record_unfinished`."""

import os
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

# Chunks start inside the notes, so some have to be done again.
NOTE = "first line\n7,k7,looks like a row\n8,k8,x\n9,k9,y\nlast line"
ROWS = [("n", "in", "note"), *((str(n), f"k{n % 2}", NOTE) for n in range(100))]
ROWS.insert(3, ("too", "many", "cells", "here"))


def record(folder):
    from django.conf import settings
    from django.core.management import call_command
    from django.db.models import Q

    from lookupsite.jobs.models import Job
    from lookupsite.jobs.worker import claim, perform
    from tests.support.cast import assemble_cast
    from tests.support.site import LocalSite, rule, table

    call_command("migrate", verbosity=0)
    settings.CHUNK_BYTES, settings.ALLOWED_HOSTS = 1000, ["testserver"]
    cast = assemble_cast()
    site = LocalSite.of(cast.admin)
    pipeline = site.pipeline(rule(site.lookup("k,v\nk1,one\n")))
    with site.jobs_held():
        # Queued; cut into chunks; half done; waiting for its review; with chunks to do again.
        for jobs in (0, 1, 4, 8, 9):
            run = site.upload("runs/", table(ROWS), pipeline=pipeline["id"])
            for _ in range(jobs):
                perform(claim(Q(subject=run["id"])))
        Job.everywhere.update(worker="")  # this machine's name
        call_command("backup", folder / "data")
    (folder / "data/secret-key").unlink()
    (folder / "tenant").write_text(cast.tenant.slug)
    path = Path(__file__).parent / "unfinished" / f"{version('lookupsite')}.tar.xz"
    with tarfile.open(path, "w:xz") as kept:
        kept.add(folder / "data", "data")
        kept.add(folder / "tenant", "tenant")


if __name__ == "__main__":
    import django

    folder = Path(tempfile.mkdtemp())  # first, as the settings move temporary files into the data
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    record(folder)
