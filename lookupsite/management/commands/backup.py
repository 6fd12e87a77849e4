import shutil
import sqlite3
from argparse import ArgumentParser
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connection

from lookupsite.files import store


class Command(BaseCommand):
    help = "Copy an embedded site, even while it runs, to a new data folder."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, help="must not exist yet")

    def handle(self, folder: Path, **options: Any) -> None:
        if settings.DATABASE_URL or store.backend().address:
            raise CommandError("This site is not embedded. Use pg_dump, and copy the bucket.")
        if not Path(connection.settings_dict["NAME"]).exists():
            raise CommandError(f"{settings.DATA_DIR} holds no site. Set LOOKUPSITE_DATA_DIR.")
        if folder.exists() or folder.resolve().is_relative_to(settings.DATA_DIR):
            raise CommandError("Name a folder that does not exist yet, outside the data folder.")
        draft = folder.with_name(f"{folder.name}.partial")
        try:
            _copy_site(draft)
            draft.rename(folder)
        except (OSError, sqlite3.Error) as error:
            raise CommandError(f"The backup failed, and {draft} can be deleted: {error}") from error
        self.stdout.write(f"Saved. To restore, start the site with LOOKUPSITE_DATA_DIR={folder}")


def _copy_site(folder: Path) -> None:
    """Stored files never change, but they come and go.

    Copying them both before and after the database catches those that its rows point to.
    """
    folder.mkdir(mode=0o700, parents=True)
    _copy_new_files(folder)
    connection.ensure_connection()
    with closing(sqlite3.connect(folder / Path(connection.settings_dict["NAME"]).name)) as copy:
        connection.connection.backup(copy)
    _copy_new_files(folder)
    if not settings.SECRET_KEY_IS_GIVEN:
        shutil.copy(settings.DATA_DIR / "secret-key", folder)


def _copy_new_files(folder: Path) -> None:
    for path in settings.FILES_DIR.rglob("*"):
        target = folder / path.relative_to(settings.DATA_DIR)
        under_way = path.parent.suffix == ".parts"  # an upload, which does change
        if path.is_file() and not under_way and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.copy2(path, target)
