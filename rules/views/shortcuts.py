"""Addresses and responses that several views share."""

from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from lookupsite.engine.documents.yaml import dump_yaml
from rules.models import Pipeline

RULES_A_PAGE = 50


def page_number_of(position: int) -> int:
    return position // RULES_A_PAGE + 1


def url_showing(pipeline: Pipeline, position: int) -> str:
    """The pipeline's page that lists the rule at `position`."""
    number = page_number_of(position)
    return pipeline.get_absolute_url() + (f"?page={number}" if number > 1 else "")


def back_to(pipeline: Pipeline, position: int = 0) -> HttpResponse:
    return redirect(url_showing(pipeline, position))


def yaml_download(pipeline: Pipeline) -> HttpResponse:
    disposition = content_disposition_header(True, f"{slugify(pipeline.name) or 'pipeline'}.yaml")
    headers = {"Content-Disposition": disposition}
    return HttpResponse(dump_yaml(pipeline.document), "application/yaml", headers=headers)
