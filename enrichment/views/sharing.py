"""Using a lookup from other tools: its addresses, its read links, and the lines to copy."""

import hashlib
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.cache import get_conditional_response
from django.utils.http import content_disposition_header, http_date
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from enrichment.forms import LinkForm
from enrichment.models import Lookup, VersionStatus
from enrichment.services.exports import TABLE_FORMATS, table_pieces
from enrichment.services.links import create_link, end_link, use_link
from enrichment.services.lookups import find_version
from enrichment.views.shortcuts import go_to, lookup_or_404
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.errors import Refusal
from lookupsite.files.store import clean_name
from lookupsite.mail.services import absolute_url
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.scope import acting


@page()
@never_cache
def elsewhere(request: PageRequest, id: str) -> HttpResponse:
    lookup, link = lookup_or_404(id), None
    form = LinkForm(request.POST if request.method == "POST" else None)
    with showing_refusals(form):
        if form.is_valid():
            link, form = create_link(lookup, form.cleaned_data["name"])[1], LinkForm()
    address = absolute_url(reverse("api:table-csv", args=[id]))
    context = {
        "lookup": lookup,
        "form": form,
        "address": address,
        "link": link,
        "links": lookup.links.all(),
        "recipes": recipes_for(link or address, needs_token=not link),
    }
    return (render if link else render_form)(request, "enrichment/elsewhere.html", context)


@page()
@require_POST
def end(request: PageRequest, id: str, link_id: str) -> HttpResponseBase:
    end_link(get_object_or_404(lookup_or_404(id).links, id=link_id))
    return go_to(request, "elsewhere", id)


@require_safe
def read_link(request: HttpRequest, secret: str) -> HttpResponseBase:
    if (lookup := use_link(secret)) is None:
        return _plain("This link is wrong, or has been ended. Ask for a new one.", 404)
    try:
        with acting(lookup.tenant, name="Read link"):
            response = table_response(request, lookup, "csv")
    except Refusal as refusal:
        return _plain(refusal.message, 409)
    response["X-Robots-Tag"] = "noindex"
    return response


def _plain(message: str, status: int) -> HttpResponse:
    return HttpResponse(message, "text/plain; charset=utf-8", status)


def table_response(
    request: HttpRequest,
    lookup: Lookup,
    extension: str,
    version: int | None = None,
    raw: bool = False,
) -> HttpResponseBase:
    shown = find_version(lookup, version, held=True)
    # A held version gets another table when it is laid over a newer one.
    digest = hashlib.sha256(f"{shown.table_key} {extension} {raw}".encode()).hexdigest()
    etag = f'"{shown.number}-{digest[:20]}"'
    changed_at = lookup.activated_at or lookup.updated_at
    if shown.status == VersionStatus.HELD:
        changed_at = shown.created_at
    modified = int(changed_at.timestamp())
    response: HttpResponseBase | None = get_conditional_response(request, etag, modified)
    if response is None:
        pieces = iter(()) if request.method == "HEAD" else table_pieces(shown, extension, raw)
        response = StreamingHttpResponse(pieces, content_type=TABLE_FORMATS[extension][0])
        name = clean_name(f"{lookup.name.replace('/', '-')}.{extension}")
        response["Content-Disposition"] = content_disposition_header(True, name) or ""
    response["ETag"], response["Last-Modified"] = etag, http_date(modified)
    response["Cache-Control"] = "private, no-cache"
    response["Lookup-Version"] = shown.number
    return response


_BEARER = "Bearer TOKEN"


class Recipe(NamedTuple):
    tool: str
    hint: str
    lines: str


def recipes_for(url: str, needs_token: bool) -> list[Recipe]:
    """Each reads every cell as text where the tool allows, so that 007 is still 007."""

    def with_token(text: str) -> str:
        return text if needs_token else ""

    headers = with_token(f', [Headers = [Authorization = "{_BEARER}"]]')
    excel = (
        f'Table.PromoteHeaders(Csv.Document(Web.Contents("{url}"{headers}), '
        '[Delimiter = ",", Encoding = 65001, QuoteStyle = QuoteStyle.Csv]))'
    )
    sheets = Recipe(
        "Google Sheets", "Google Sheets cannot send a token. Create a read link for it.", ""
    )
    if not needs_token:
        hint = "Google must be able to reach this site. Sheets reads 007 as a number."
        sheets = Recipe(sheets.tool, hint, f'=IMPORTDATA("{url}")')
    options = with_token(f', storage_options={{"Authorization": "{_BEARER}"}}')
    pandas = (
        "import pandas as pd\n"
        f'table = pd.read_csv("{url}", dtype=str, keep_default_na=False{options})'
    )
    secret = with_token(
        f"CREATE SECRET (TYPE http, SCOPE '{url.partition('/api/')[0]}/api/', "
        f"EXTRA_HTTP_HEADERS MAP {{'Authorization': '{_BEARER}'}});\n"
    )
    duckdb = f"{secret}SELECT * FROM read_csv('{url}', header = true, all_varchar = true);"
    header = with_token(f' -H "Authorization: {_BEARER}"')
    return [
        Recipe(
            "Excel",
            "Choose Data, Get Data, From Other Sources, Blank Query, and paste this into the "
            "Advanced Editor. If asked how to sign in, choose Anonymous. Refresh All updates it.",
            excel,
        ),
        sheets,
        Recipe("pandas", "", pandas),
        Recipe("DuckDB", "", duckdb),
        Recipe("curl", "", f"curl -f{header} -o table.csv {url}"),
    ]
