import os
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from enrichment.models import LookupVersion, VersionStatus
from enrichment.services.lookups import lookup_named
from enrichment.services.versions import add_version, create_lookup
from lookupsite.engine.formats.file_sets import sources_at
from lookupsite.engine.names import quoted
from lookupsite.engine.tables.specs import DUPLICATES, MODES, ImportSpec
from lookupsite.errors import Refusal
from lookupsite.files.arguments import add_file_options
from lookupsite.files.forms import file_options
from lookupsite.files.models import StoredFile
from lookupsite.files.sets import file_set
from lookupsite.files.uploads import copy_in
from lookupsite.jobs.worker import in_process
from lookupsite.tenants.command import TenantCommand


class Command(TenantCommand):
    help = "Make a lookup from a file, or the next version of one that exists."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("name", help="the lookup's name")
        add("files", nargs="+", type=Path, metavar="file", help="or a folder, or a manifest")
        add("--key", action="append", default=[], metavar="COLUMN", help="repeat for several")
        add("--type", action="append", default=[], metavar="COLUMN=TYPE", help="repeat for several")
        add("--mode", choices=MODES, default="replace")
        add("--duplicates", choices=DUPLICATES, help="which rows stay where a key is repeated")
        add("--empty-value", action="append", metavar="WORD", help="a word that counts as empty")
        add("--hold", action="store_true", help="do not make the version active")
        add("--description", default="", help="of the version")
        add_file_options(parser)

    def run(self, name: str, files: list[Path], description: str, **options: Any) -> None:
        spec = _spec(options)
        lookup = lookup_named(name)
        if not (lookup or spec.key):
            raise Refusal("A new lookup needs a key. Name its column with --key.")
        stored = _stored(files)
        with in_process():
            if lookup:
                version = add_version(lookup, stored, spec, description)
            else:
                version = create_lookup(name, stored, spec, version_description=description).current
        version.refresh_from_db()
        if version.status == VersionStatus.FAILED:
            raise Refusal(version.error)
        self.stdout.write(_summary(version))
        for note in version.notes_in_words:
            self.stderr.write(note, style_func=str)


def _stored(given: list[Path]) -> StoredFile:
    """Parts keep the folders that they lie in, since a manifest finds them by those."""
    paths: list[Path] = []
    for path in given:
        is_pipe = not (path.is_file() or path.is_dir())
        paths += [path.absolute()] if is_pipe else [Path(each.name) for each in sources_at(path)]
    if len(set(paths)) < len(paths):
        raise Refusal("A file is given twice, so its rows would count double. Take one out.")
    above = Path(os.path.commonpath([path.parent for path in paths])).parent
    copies = {path: copy_in(path) for path in paths}
    places = {file.id: str(path.relative_to(above)) for path, file in copies.items()}
    return file_set(list(copies.values()), places)


def _spec(options: dict[str, Any]) -> ImportSpec:
    if bad := [pair for pair in options["type"] if "=" not in pair]:
        raise Refusal(f"Write --type as COLUMN=TYPE, not {quoted(bad[0])}.")
    return ImportSpec(
        key=options["key"],
        types=dict(pair.rsplit("=", 1) for pair in options["type"]),
        mode=options["mode"],
        duplicates=options["duplicates"],
        empty_values=options["empty_value"],
        hold=options["hold"],
        options=file_options(options),
    )


def _summary(version: LookupVersion) -> str:
    return (
        f"{version} is {version.status}: {version.rows:,} rows, {len(version.columns):,} columns."
    )
