"""A pipeline's document as a file."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from lookupsite.engine.documents.yaml import dump_yaml
from rules.models import Pipeline


def yaml_download(pipeline: Pipeline) -> HttpResponse:
    disposition = content_disposition_header(True, f"{slugify(pipeline.name) or 'pipeline'}.yaml")
    headers = {"Content-Disposition": disposition}
    return HttpResponse(dump_yaml(pipeline.document), "application/yaml", headers=headers)
