"""The `lookupsite` command, which is also `manage.py`."""

import atexit
import gc
import os
import sys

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
    atexit.register(gc.freeze)  # collecting every module on the way out takes a fifth of a second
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
    else:
        execute_from_command_line(sys.argv)


def _load_settings() -> None:
    """Django would hide a bad setting behind "Unknown command"."""
    from django.conf import settings

    settings.INSTALLED_APPS  # noqa: B018


def _print_usage() -> None:
    import django
    from django.core.management import get_commands, load_command_class

    django.setup()
    print("usage: lookupsite COMMAND [--help]\n")
    for name in COMMANDS:
        print(f"  {name:16}{load_command_class(get_commands()[name], name).help}")
    print("\n`lookupsite help` lists Django's commands too.")
