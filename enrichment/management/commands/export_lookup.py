import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from enrichment.services.exports import table_pieces
from enrichment.services.lookups import find_lookup, find_version
from lookupsite.engine.formats.registry import RESULT_FORMATS
from lookupsite.tenants.command import TenantCommand


class Command(TenantCommand):
    help = "Write a lookup's table to a file, or to standard output."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("name", help="the lookup's name")
        add("-o", "--output", type=Path, metavar="FILE")
        add("--format", choices=RESULT_FORMATS, help="by default, the output's extension, or csv")
        add("--number", type=int, metavar="N", help="of the version; by default, the active one")
        add("--raw", action="store_true", help="every cell as text, exactly as it is stored")

    def run(self, name: str, output: Path | None, **options: Any) -> None:
        version = find_version(find_lookup(name), options["number"], held=True)
        suffix = output.suffix.lower() if output else ""
        named = (each.name for each in RESULT_FORMATS.values() if suffix in each.extensions)
        pieces = table_pieces(version, options["format"] or next(named, "csv"), options["raw"])
        if output is None:
            sys.stdout.buffer.writelines(pieces)
            return
        with output.open("wb") as file:
            file.writelines(pieces)
        self.stderr.write(f"Wrote {version}: {version.rows:,} rows.", style_func=str)
