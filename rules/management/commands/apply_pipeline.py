from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from lookupsite.engine.documents.yaml import MAX_BYTES, load_text
from lookupsite.errors import Refusal
from lookupsite.jobs.worker import in_process
from lookupsite.tenants.command import TenantCommand
from rules.services.pipelines import apply_pipeline


class Command(TenantCommand):
    help = "Create or update a pipeline from its document, in YAML or JSON, and print its id."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        super().add_arguments(parser)

    def run(self, file: Path, **options: Any) -> None:
        with file.open("rb") as document, in_process():
            pipeline, created = apply_pipeline(load_text(document.read(MAX_BYTES + 1)))
        pipeline.refresh_from_db()
        if pipeline.preparing_error:
            raise Refusal(pipeline.preparing_error)
        self.stdout.write(pipeline.id)
        self.stderr.write(f"{'Created' if created else 'Updated'} {pipeline.name}.", str)
        if pipeline.paused:
            self.stderr.write(f"It is paused. {pipeline.paused_reason}")
