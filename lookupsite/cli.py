"""The `lookupsite` command, which is also `manage.py`."""

import atexit
import gc
import os
import sys
from typing import Any

COMMANDS = (
    "serve",
    "import_lookup",
    "export_lookup",
    "apply_pipeline",
    "enrich",
    "grant",
    "create_token",
    "sign_in_link",
    "backup",
    "prepare_bucket",
)


def main() -> None:
    # Collecting garbage among modules takes a tenth of a second on the way in, and more going out.
    gc.disable()
    atexit.register(gc.freeze)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lookupsite.settings")
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    if sys.argv[1:] == ["--version"]:
        from importlib.metadata import version

        print(version("lookupsite"))
        return
    try:
        _load_settings()
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"Lookupsite cannot start: {error}")
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        _print_usage()
        return
    if sys.argv[1] in COMMANDS:
        _load_command(sys.argv[1])
    gc.freeze()
    gc.enable()
    execute_from_command_line(sys.argv)


def _load_settings() -> None:
    """Django would hide a bad setting behind "Unknown command"."""
    from django.conf import settings

    settings.INSTALLED_APPS  # noqa: B018


def _load_command(name: str) -> Any:
    import django
    from django.core.management import get_commands, load_command_class

    django.setup()
    return load_command_class(get_commands()[name], name)


def _print_usage() -> None:
    print("usage: lookupsite COMMAND [--help]\n")
    for name in COMMANDS:
        print(f"  {name:16}{_load_command(name).help}")
    print("\n`lookupsite help` lists Django's commands too.")
